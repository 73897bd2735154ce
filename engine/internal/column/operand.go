package column

import (
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
)

// Move copies the values of calls lo to hi from one operand to another. Neither may be fixed.
func (t *Type) Move(dst, src host.Operand, lo, hi int) {
	positions := func(o host.Operand) []int32 {
		if o.Index == nil {
			return Identity(hi)[lo:]
		}
		return unsafe.Slice(o.Index, hi)[lo:]
	}
	t.move(dst.Base, positions(dst), src.Base, src.Stride, positions(src))
}
