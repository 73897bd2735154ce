package rt

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/runnel-go/runnel/interp/internal/abi"
)

// ReplacedMethods are the [Replacement] methods that one interface method can dispatch to.
// A library type's method table holds the originals.
type ReplacedMethods []replacedMethod

type replacedMethod struct {
	receiver  *abi.Type      // a pointer, so that it is an interface's data word
	signature reflect.Type   // without the receiver
	fn        unsafe.Pointer // a func value that takes the receiver first
}

var replacedMethodsByName = sync.OnceValue(func() map[string]ReplacedMethods {
	index := map[string]ReplacedMethods{}
	add := func(receiver reflect.Type, name string, fn any) {
		t := reflect.TypeOf(fn)
		signature := reflect.FuncOf(slices.Collect(t.Ins())[1:], slices.Collect(t.Outs()), t.IsVariadic())
		index[name] = append(index[name], replacedMethod{abi.TypeOf(receiver), signature, abi.FromAny(fn).Data})
	}
	for _, table := range replacementTables() {
		for fullName, fn := range table {
			_, name, isMethod := strings.Cut(fullName, ").")
			if isMethod && strings.HasPrefix(fullName, "(*") {
				add(reflect.TypeOf(fn).In(0), name, fn)
			}
		}
	}
	add(readLockerType, "Lock", lockReader)
	add(readLockerType, "Unlock", unlockReader)
	return index
})

// FindReplacedMethods returns the replacements with the given name and signature, or nil if there are none.
func FindReplacedMethods(name string, signature func() reflect.Type) *ReplacedMethods {
	var found ReplacedMethods
	for _, method := range replacedMethodsByName()[name] {
		if method.signature == signature() {
			found = append(found, method)
		}
	}
	if found == nil {
		return nil
	}
	return &found
}

// Select returns the replacement for the dynamic type of x, or else original.
func (r *ReplacedMethods) Select(x abi.Interface, original unsafe.Pointer) unsafe.Pointer {
	concrete := x.Concrete(true)
	for _, method := range *r {
		if method.receiver == concrete {
			return method.fn
		}
	}
	return original
}
