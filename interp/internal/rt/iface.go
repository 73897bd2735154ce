package rt

import (
	"reflect"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
	"github.com/runnel-go/runnel/interp/internal/rtype"
)

// A Conversion takes values of one type to another. At least one is an interface.
type Conversion struct {
	From, To                     *rtype.Handle
	FromHasMethods, ToHasMethods bool
}

func (c *Conversion) fill(concrete *abi.Type, data unsafe.Pointer) abi.Interface {
	if c.ToHasMethods {
		return abi.Interface{Type: abi.Itab(c.To.Descriptor(), concrete, true), Data: data}
	}
	return abi.Interface{Type: unsafe.Pointer(concrete), Data: data}
}

// Box puts a copy of *value in an interface.
func (c *Conversion) Box(value unsafe.Pointer) abi.Interface {
	t := c.From.Descriptor()
	x := c.fill(t, abi.Box(t, value))
	if x.Type == nil {
		panic(c.failure(t))
	}
	return x
}

// Change puts the value of x in another interface, if its type allows.
func (c *Conversion) Change(x abi.Interface) (result abi.Interface, ok bool) {
	if x.Type == nil {
		return abi.Interface{}, false
	}
	if result = c.fill(rtype.Newest(x.Concrete(c.FromHasMethods)), x.Data); result.Type == nil {
		return abi.Interface{}, false
	}
	return result, true
}

// Holds reports whether x holds a value of the concrete type To.
func (c *Conversion) Holds(x abi.Interface) bool {
	have, want := x.Concrete(c.FromHasMethods), c.To.Descriptor()
	return have == want || rtype.Newest(have) == want
}

// Fail panics as the failed assertion of x does.
func (c *Conversion) Fail(x abi.Interface) { panic(c.failure(x.Concrete(c.FromHasMethods))) }

func (c *Conversion) failure(concrete *abi.Type) error {
	from, to := c.From.Descriptor(), c.To.Descriptor()
	if to.Reflect().Kind() != reflect.Interface {
		return abi.AssertionError(from, concrete, to, "")
	}
	if concrete != nil {
		abi.Itab(to, concrete, false) // panics, naming the missing method
	}
	return abi.AssertionError(nil, nil, to, "")
}

// EqualInterfaces compares two interface values.
func EqualInterfaces(a abi.Interface, aHasMethods bool, b abi.Interface, bHasMethods bool) bool {
	empty := func(x abi.Interface, hasMethods bool) any {
		return abi.Interface{Type: unsafe.Pointer(rtype.Newest(x.Concrete(hasMethods))), Data: x.Data}.Any()
	}
	return empty(a, aHasMethods) == empty(b, bHasMethods)
}

// Equal compares two structs or arrays.
func Equal(typ *rtype.Handle, a, b unsafe.Pointer) bool { return typ.Descriptor().Equal(a, b) }
