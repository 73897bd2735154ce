#include "textflag.h"
#include "stubs.h"

// A call through a func value has that value in DX. R12 carries no argument.
#define JUMP MOVQ (DX), R12; JMP R12
#define STUB(i) MOVQ ·stubTargets+(8*(i))(SB), DX; JUMP
#define STUB_SIZE 13

TEXT forward<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ 8(DX), DX
	JUMP

TEXT stubs<>(SB), NOSPLIT|NOFRAME, $0-0
	STUBS

TEXT ·forwardCode(SB), NOSPLIT, $0-8
	LEAQ forward<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET

TEXT ·stubCode(SB), NOSPLIT, $0-16
	MOVQ  i+0(FP), BX
	IMULQ $STUB_SIZE, BX
	LEAQ  stubs<>(SB), AX
	ADDQ  BX, AX
	MOVQ  AX, ret+8(FP)
	RET

TEXT ·CurrentStack(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET
