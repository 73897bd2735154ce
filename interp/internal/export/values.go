package export

import (
	"cmp"
	"errors"
	"fmt"
	"go/types"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Limits on what is written as a literal, which the compiler is slow to take in bulk.
const (
	maxLiteralParts = 50_000
	maxDepth        = 500
	lineWidth       = 80
)

// A resourceError says that a value is tied to this process, so that neither a
// literal nor its source can carry it.
type resourceError struct{ what string }

func (e *resourceError) Error() string {
	return "it holds " + e.what + ", which exists only in this session; make it in a source, a sink or an Open method"
}

// Values writes the current values of variables as Go expressions.
type values struct {
	*history
	*names
	// A pointer or map that is met twice gets a variable. It takes a first pass to learn which are.
	met    map[reference]int
	shared map[reference]string
	decls  []string // of the shared variables
	fills  []string // the statements that give them their contents
	tables []string // the contents of the data files
	// A pointer in a data file that is also met elsewhere gets a number instead.
	filed, numbers map[reference]int
	filedOrder     []reference

	parts, depth int
}

type reference struct {
	address unsafe.Pointer
	typ     reflect.Type
}

func referenceOf(v reflect.Value) reference { return reference{v.UnsafePointer(), v.Type()} }

func newValues(h *history, n *names) *values {
	return &values{history: h, names: n, met: map[reference]int{}, shared: map[reference]string{}, filed: map[reference]int{}, numbers: map[reference]int{}}
}

// variable returns what follows "var name" in the declaration of v.
func (w *values) variable(v *types.Var) (text string, err error) {
	value, ok := w.Value(v)
	if !ok {
		return "", errors.New("it has no value")
	}
	if isZero(value) {
		return " " + w.typ(v.Type()), nil
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case unwritable:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	w.parts, w.depth = 0, 0
	if types.IsInterface(v.Type()) {
		return " " + w.typ(v.Type()) + " = " + w.literal(value, v.Type(), assignedTo), nil
	}
	return " = " + w.literal(value, v.Type(), alone), nil
}

// An unwritable unwinds the writing of a value.
type unwritable struct{ error }

func giveUp(format string, args ...any) string { panic(unwritable{fmt.Errorf(format, args...)}) }

// A place says how much of a literal's type its surroundings supply.
type place uint8

const (
	alone      place = iota // nothing
	assignedTo              // the type of a constant or nil
	element                 // that of a composite literal too
)

// open returns v without the restrictions of an unexported field, and addressable.
func open(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	}
	held := reflect.New(v.Type()).Elem()
	held.Set(v)
	return held
}

func (w *values) literal(v reflect.Value, t types.Type, at place) string {
	if w.parts++; w.parts > maxLiteralParts {
		giveUp("it has over %d parts, and is not a slice or map of plain data", maxLiteralParts)
	}
	if w.depth++; w.depth > maxDepth {
		giveUp("it nests deeper than %d", maxDepth)
	}
	defer func() { w.depth-- }()
	v = open(v)
	converted := func(text string, plain types.BasicKind) string {
		if at != alone || types.Identical(t, types.Typ[plain]) {
			return text
		}
		if name := w.typ(t); !strings.HasPrefix(name, "*") && !strings.HasPrefix(name, "func") && !strings.HasPrefix(name, "<-") {
			return name + "(" + text + ")"
		}
		return "(" + w.typ(t) + ")(" + text + ")"
	}
	if v.Kind() >= reflect.Chan && v.Kind() <= reflect.Slice && v.IsNil() {
		return converted("nil", types.Invalid)
	}
	if text := w.library(v, t); text != "" {
		return text
	}
	switch {
	case v.Kind() == reflect.Bool:
		return converted(strconv.FormatBool(v.Bool()), types.Bool)
	case v.Kind() == reflect.String:
		return converted(strconv.Quote(v.String()), types.String)
	case v.CanInt():
		return converted(strconv.FormatInt(v.Int(), 10), types.Int)
	case v.CanUint():
		return converted(strconv.FormatUint(v.Uint(), 10), types.Invalid)
	case v.CanFloat():
		text, constant := w.float(v.Float(), v.Type().Bits())
		if !constant {
			at = alone
		}
		return converted(text, types.Float64)
	case v.CanComplex():
		re, _ := w.float(real(v.Complex()), 64)
		im, _ := w.float(imag(v.Complex()), 64)
		at = alone
		return converted("complex("+re+", "+im+")", types.Complex128)
	}
	return w.composite(v, t, at)
}

func (w *values) float(f float64, bits int) (text string, constant bool) {
	switch {
	case math.IsNaN(f):
		return w.pkg("math") + ".NaN()", false
	case math.IsInf(f, 0):
		return fmt.Sprintf("%s.Inf(%v)", w.pkg("math"), math.Copysign(1, f)), false
	case f == 0 && math.Signbit(f):
		return w.pkg("math") + ".Copysign(0, -1)", false
	}
	if text = strconv.FormatFloat(f, 'g', -1, bits); !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text, true
}

func (w *values) composite(v reflect.Value, t types.Type, at place) string {
	var items []string
	switch u := t.Underlying().(type) {
	case *types.Interface:
		return w.literal(v.Elem(), w.dynamicType(v.Elem().Type()), alone)
	case *types.Pointer:
		same := func(text string) string {
			if number := w.numbers[referenceOf(v)]; number > 0 {
				return fmt.Sprintf("%s(%d, %s)", w.own("samePointer"), number, text)
			}
			return text
		}
		return w.once(v, func(name string) {
			w.decls = append(w.decls, "var "+name+" = "+same("new("+w.typ(u.Elem())+")"))
			w.fill("*" + name + " = " + w.literal(v.Elem(), u.Elem(), assignedTo))
		}, func() string {
			text := w.literal(v.Elem(), u.Elem(), alone)
			if strings.HasPrefix(text, w.typ(u.Elem())+"{") {
				return same("&" + text)
			}
			if types.IsInterface(u.Elem()) {
				text = w.typ(u.Elem()) + "(" + text + ")"
			}
			return same("new(" + text + ")")
		})
	case *types.Map:
		entries := func() string {
			if text := w.table(v, t); text != "" {
				return text
			}
			for _, key := range sortedKeys(v) {
				if !v.MapIndex(key).IsValid() {
					giveUp("it has NaN as the key of a map")
				}
				items = append(items, w.literal(key, u.Key(), element)+": "+w.literal(v.MapIndex(key), u.Elem(), element))
			}
			return w.braces(t, at, items)
		}
		return w.once(v, func(name string) {
			at = alone
			w.decls = append(w.decls, "var "+name+" = "+w.typ(t)+"{}")
			w.fill(w.pkg("maps") + ".Copy(" + name + ", " + entries() + ")")
		}, entries)
	case *types.Struct:
		for i := range u.NumFields() {
			if field := u.Field(i); !isZero(v.Field(i)) && field.Name() != "_" {
				if !field.Exported() && field.Pkg() != w.Pkg {
					return opaque(v)
				}
				items = append(items, w.fieldName(field)+": "+w.literal(v.Field(i), field.Type(), assignedTo))
			}
		}
	case *types.Slice, *types.Array:
		elem := u.(interface{ Elem() types.Type }).Elem()
		if v.Kind() == reflect.Slice && types.Identical(elem, types.Typ[types.Byte]) {
			return w.typ(t) + "(" + strconv.Quote(string(v.Bytes())) + ")"
		}
		if text := w.table(v, t); text != "" {
			return text
		}
		for i := range v.Len() {
			items = append(items, w.literal(v.Index(i), elem, element))
		}
	case *types.Chan:
		panic(unwritable{&resourceError{"a channel"}})
	case *types.Signature:
		giveUp("it holds a function")
	default:
		return opaque(v)
	}
	return w.braces(t, at, items)
}

// isZero tells -0 from 0, as IsZero does not.
func isZero(v reflect.Value) bool { return v.IsZero() && (!v.CanFloat() || !math.Signbit(v.Float())) }

func (w *values) fieldName(field *types.Var) string {
	if obj := w.embeddedType(field); obj != nil {
		return w.of(obj)
	}
	return field.Name()
}

func (w *values) fill(statement string) { w.fills = append(w.fills, statement) }

// once writes a pointer or map in place, or through a variable if it is shared or part of a cycle.
func (w *values) once(v reflect.Value, declare func(name string), inPlace func() string) string {
	key := referenceOf(v)
	if w.met[key]++; w.met[key] == 1 {
		return inPlace()
	}
	if w.shared[key] == "" {
		w.shared[key] = w.own("shared" + strconv.Itoa(len(w.shared)+1))
		declare(w.shared[key])
	}
	return w.shared[key]
}

// secondPass returns a writer that knows what w has found to be shared.
func (w *values) secondPass(n *names) *values {
	next := newValues(w.history, n)
	for key := range w.shared {
		next.met[key] = 1
	}
	for _, key := range w.filedOrder {
		if key.typ.Kind() == reflect.Pointer && w.filed[key]+w.met[key] > 1 {
			next.numbers[key] = len(next.numbers) + 1
		}
	}
	return next
}

func (w *values) braces(t types.Type, at place, items []string) string {
	text := strings.Join(items, ", ")
	if len(text) > lineWidth || strings.Contains(text, "\n") {
		var lines strings.Builder
		width := lineWidth
		for _, item := range items {
			if width += len(item) + len(", "); width > lineWidth || strings.ContainsAny(item, ":{") {
				lines.WriteByte('\n')
				width = len(item)
			}
			lines.WriteString(item + ", ")
		}
		text = lines.String() + "\n"
	}
	if at == element {
		return "{" + text + "}"
	}
	return w.typ(t) + "{" + text + "}"
}

func sortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		switch {
		case a.CanInt():
			return cmp.Compare(a.Int(), b.Int())
		case a.Kind() == reflect.String:
			return cmp.Compare(a.String(), b.String())
		}
		return cmp.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b))
	})
	return keys
}
