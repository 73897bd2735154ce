package column

import "unsafe"

// Copy copies the first n values of src to c, starting at position at.
func (c *Column) Copy(at int, src Column, n int) {
	if n == 0 {
		return
	}
	c.Reserve(at + n)
	if size := uintptr(n) * c.Type.Size; c.Type.flat {
		copy(bytesAt(c.At(at), size), bytesAt(src.base, size))
	} else {
		c.Type.move(c.At(at), nil, src.base, src.Type.Size, Identity(n))
	}
}

// Gather copies the values of src at the positions from to c, starting at position at.
func (c *Column) Gather(at int, src Column, from []int32) {
	if len(from) > 0 {
		c.Reserve(at + len(from))
		c.Type.move(c.At(at), nil, src.base, src.Type.Size, from)
	}
}

// Scatter copies value from[i] of src to position to[i] of c.
func (c Column) Scatter(to []int32, src Column, from []int32) {
	if len(from) > 0 {
		c.Type.move(c.base, to, src.base, src.Type.Size, from)
	}
}

// Extract copies n values that lie stride bytes apart at src to the array at dst.
func (t *Type) Extract(dst, src Pointer, stride uintptr, n int) {
	t.move(dst, nil, src, stride, Identity(n))
}

// move works down the column once for each piece of the type, so that the
// choice between pointer and scalar is made per piece and not per record.
func (t *Type) move(dst Pointer, to []int32, src Pointer, stride uintptr, from []int32) {
	for _, p := range t.pieces {
		m := movement{unsafe.Add(dst, p.offset), unsafe.Add(src, p.offset), t.Size, stride, to, from}
		switch {
		case p.pointer:
			moveAs[Pointer](&m)
		case p.size == 1:
			moveAs[[1]byte](&m)
		case p.size == 4:
			moveAs[[4]byte](&m)
		case p.size == 8:
			moveAs[[8]byte](&m)
		case p.size == 16:
			moveAs[[16]byte](&m)
		case p.size == 24:
			moveAs[struct{ a, b, c [8]byte }](&m)
		case p.size == 32:
			moveAs[struct{ a, b [16]byte }](&m)
		default:
			m.bytes(p.size)
		}
	}
}

type movement struct {
	dst, src             Pointer
	dstStride, srcStride uintptr
	to, from             []int32 // a nil to means 0, 1, 2, …
}

func moveAs[W any](m *movement) {
	dst, src, dstStride, srcStride := m.dst, m.src, m.dstStride, m.srcStride
	if m.to == nil {
		for i, j := range m.from {
			*(*W)(unsafe.Add(dst, uintptr(i)*dstStride)) = *(*W)(unsafe.Add(src, uintptr(j)*srcStride))
		}
		return
	}
	to := m.to[:len(m.from)]
	for i, j := range m.from {
		*(*W)(unsafe.Add(dst, uintptr(to[i])*dstStride)) = *(*W)(unsafe.Add(src, uintptr(j)*srcStride))
	}
}

func (m *movement) bytes(size uintptr) {
	for i, j := range m.from {
		if m.to != nil {
			i = int(m.to[i])
		}
		copy(bytesAt(unsafe.Add(m.dst, uintptr(i)*m.dstStride), size), bytesAt(unsafe.Add(m.src, uintptr(j)*m.srcStride), size))
	}
}
