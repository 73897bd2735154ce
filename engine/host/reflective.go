package host

import (
	"reflect"
	"sync"
	"unsafe"
)

// At returns the address of the operand's value for record i. Size is that of the value.
func (o *Operand) At(role Role, i int, size uintptr) unsafe.Pointer {
	switch role {
	case Column:
		return unsafe.Add(o.Base, uintptr(i)*size)
	case Fixed:
		return o.Base
	}
	return unsafe.Add(o.Base, uintptr(*(*int32)(unsafe.Add(unsafe.Pointer(o.Index), 4*i)))*o.Stride)
}

// Reflective returns a loop that calls the func value fn through reflection.
// Fails says that its last result is an error. The loop ends early if proceed,
// which it calls before each record, reports false. Emit holds emitting.
func Reflective(fn reflect.Value, fails bool, shape Shape, proceed func() bool, emitting sync.Locker) Loop {
	args, params := make([]reflect.Value, len(shape.In)), make([]reflect.Type, len(shape.In))
	var call *Call
	for k, role := range shape.In {
		switch params[k] = fn.Type().In(k); role {
		case Address:
			params[k] = params[k].Elem()
		case Emit:
			elem := params[k].In(0)
			args[k] = reflect.MakeFunc(params[k], func(v []reflect.Value) []reflect.Value {
				emitting.Lock()
				defer emitting.Unlock()
				e := call.Emit
				reflect.NewAt(elem, unsafe.Add(e.Base, uintptr(e.Len)*elem.Size())).Elem().Set(v[0])
				*(*int32)(unsafe.Add(unsafe.Pointer(e.Origin), 4*e.Len)) = int32(call.I)
				if e.Len++; e.Len == e.Cap {
					e.Full()
				}
				return nil
			})
		}
	}
	return func(c *Call) {
		for call = c; c.I < c.End && proceed(); c.I++ {
			for k, role := range shape.In {
				if role == Emit {
					continue
				}
				if args[k] = reflect.NewAt(params[k], c.In[k].At(role, c.I, params[k].Size())); role != Address {
					args[k] = args[k].Elem()
				}
			}
			results := fn.Call(args)
			if fails && !results[len(results)-1].IsNil() {
				c.Err = results[len(results)-1].Interface().(error)
				return
			}
			for k, role := range shape.Out {
				t := results[0].Type()
				reflect.NewAt(t, c.Out[k].At(role, c.I, t.Size())).Elem().Set(results[0])
			}
		}
	}
}
