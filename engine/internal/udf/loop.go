package udf

import (
	"unsafe"

	"github.com/runnel-go/runnel/engine/host"
)

// at returns the address of an operand's value for record i.
func at(o *host.Operand, i int) unsafe.Pointer {
	if o.Index != nil {
		i = int(*(*int32)(unsafe.Add(unsafe.Pointer(o.Index), 4*i)))
	}
	return unsafe.Add(o.Base, uintptr(i)*o.Stride)
}

// argument returns parameter k of the call in hand, in any role but Emit.
func argument[T any](c *host.Call, roles []host.Role, k int) T {
	p := at(&c.In[k], c.I)
	if roles[k] == host.Address {
		return *(*T)(unsafe.Pointer(&p))
	}
	return *(*T)(p)
}

// pointer returns the *S for an operand that is the S itself, or else holds a pointer to it.
func pointer[S any](p unsafe.Pointer, inPlace bool) *S {
	if inPlace {
		return (*S)(p)
	}
	return *(**S)(p)
}
