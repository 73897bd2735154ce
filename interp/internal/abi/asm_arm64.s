#include "textflag.h"
#include "stubs.h"

// A call through a func value has that value in R26. R27 carries no argument.
#define JUMP MOVD (R26), R27; JMP (R27)
#define STUB(i) MOVD ·stubTargets+(8*(i))(SB), R26; JUMP
#define STUB_SIZE 16

TEXT forward<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVD 8(R26), R26
	JUMP

TEXT stubs<>(SB), NOSPLIT|NOFRAME, $0-0
	STUBS

TEXT ·forwardCode(SB), NOSPLIT, $0-8
	MOVD $forward<>(SB), R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·stubCode(SB), NOSPLIT, $0-16
	MOVD i+0(FP), R1
	MOVD $STUB_SIZE, R2
	MUL  R2, R1
	MOVD $stubs<>(SB), R0
	ADD  R1, R0
	MOVD R0, ret+8(FP)
	RET

TEXT ·CurrentStack(SB), NOSPLIT, $0-8
	MOVD g, R0
	MOVD R0, ret+0(FP)
	RET
