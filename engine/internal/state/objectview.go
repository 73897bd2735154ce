package state

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/runnel-go/runnel/engine/internal/accum"
	"github.com/runnel-go/runnel/engine/internal/codec"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// An objectView divides a rich function or a variable, in which data may lie
// among locks and handles, into the parts that can be saved and restored in
// place. It holds the object's mutexes until unlock is called.
type objectView struct {
	viewOptions
	groups       []fieldGroup
	synchronized []synchronizedField
	unsavable    []namedValue // data in a container that also holds handles
	hasResources bool         // a handle is in use
	err          error        // why the object cannot be saved

	visited map[visitedAddress]bool
	unlocks []func()
	blocker string // the path of a mutex that could not be locked
}

type viewOptions struct {
	accumulators *accum.Set // may be nil
	isCopy       bool       // the root is a copy of a function with value receivers
	isBeforeOpen bool
	// isCommitter makes structs with locks count as the external system that a sink commits to.
	isCommitter bool
}

// A fieldGroup is the plain fields of one struct.
type fieldGroup struct {
	path   string
	owner  reflect.Value // addressable
	fields []reflect.StructField
	refill bool // owner is a copy, so the fields' maps, slices and pointers must be kept
}

type namedValue struct {
	path  string
	value reflect.Value
}

type visitedAddress struct {
	address unsafe.Pointer
	typ     reflect.Type
}

// wrapperField is the only field of the struct that wrapValue makes.
const wrapperField = "value"

// wrapValue returns an addressable value as the field of a struct at the same address.
func wrapValue(v reflect.Value) reflect.Value {
	t := reflect.StructOf([]reflect.StructField{{Name: wrapperField, PkgPath: "state", Type: v.Type()}})
	return reflect.NewAt(t, v.Addr().UnsafePointer()).Elem()
}

func (g fieldGroup) getPath(field string) string {
	if g.path != "" && field == wrapperField && g.owner.Type().Field(0).PkgPath == "state" {
		return g.path
	}
	return joinPath(g.path, field)
}

func joinPath(path, field string) string { return strings.TrimPrefix(path+"."+field, ".") }

func (g fieldGroup) getValue(field reflect.StructField) reflect.Value {
	return reflect.NewAt(field.Type, g.owner.Field(field.Index[0]).Addr().UnsafePointer()).Elem()
}

const lockTimeout = 10 * time.Second

// lockObject returns the view of an addressable struct. It never waits while it
// holds a mutex, so it cannot deadlock with code that locks in another order.
func lockObject(path string, root reflect.Value, options viewOptions) (*objectView, error) {
	deadline := time.Now().Add(lockTimeout)
	for {
		view := &objectView{viewOptions: options, visited: map[visitedAddress]bool{}}
		view.addStruct(path, root, options.isCopy)
		if view.blocker == "" {
			return view, nil
		}
		view.unlock()
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the mutex %s stayed locked for %v, so the fields beside it cannot be read", view.blocker, lockTimeout)
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func (view *objectView) unlock() {
	for _, unlock := range view.unlocks {
		unlock()
	}
}

func (view *objectView) refuse(path, problem string) {
	view.err = cmp.Or(view.err, fmt.Errorf("the field %s %s", path, problem))
}

// visit reports whether the addressable v is met for the first time.
func (view *objectView) visit(v reflect.Value) bool {
	key := visitedAddress{v.Addr().UnsafePointer(), v.Type()}
	isNew := !view.visited[key]
	view.visited[key] = true
	return isNew
}

type tryLocker interface {
	sync.Locker
	TryLock() bool
}

func isMutex(t reflect.Type) bool {
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}

func (view *objectView) lockMutex(path string, mutex reflect.Value) {
	if !view.visit(mutex) {
		return
	}
	locker := mutex.Addr().Interface().(tryLocker)
	if locker.TryLock() {
		view.unlocks = append(view.unlocks, locker.Unlock)
	} else {
		view.blocker = path
	}
}

func isExcluded(field reflect.StructField) bool {
	return field.Name == "_" || field.Tag.Get("checkpoint") == "-"
}

func (view *objectView) addStruct(path string, owner reflect.Value, refill bool) {
	if !view.visit(owner) {
		return
	}
	group, fields := fieldGroup{path: path, owner: owner, refill: refill}, slices.DeleteFunc(slices.Collect(owner.Type().Fields()), isExcluded)
	hasMutex, hasChannel := false, false
	for _, field := range fields {
		hasChannel = hasChannel || field.Type.Kind() == reflect.Chan
		if !isMutex(field.Type) && (field.Type.Kind() != reflect.Pointer || !isMutex(field.Type.Elem())) {
			continue
		}
		if mutex := reflect.Indirect(group.getValue(field)); mutex.IsValid() {
			view.lockMutex(group.getPath(field.Name), mutex)
			hasMutex = true
		}
	}
	for _, field := range fields {
		if view.blocker != "" {
			return
		}
		isPlain := view.addValue(group.getPath(field.Name), group.getValue(field), refill)
		if isPlain && hasChannel && !hasMutex && column.TypeOf(field.Type).Shares && field.Type.Kind() != reflect.Interface {
			view.refuse(group.getPath(field.Name), "lies beside a channel and no mutex, so another goroutine may be writing to it")
		} else if isPlain {
			group.fields = append(group.fields, field)
		}
	}
	view.groups = append(view.groups, group)
}

// addValue classifies an addressable value, and reports whether it is plain data for the codec.
func (view *objectView) addValue(path string, v reflect.Value, refill bool) (isPlain bool) {
	content := v
	if v.Kind() == reflect.Interface && !v.IsNil() {
		content = v.Elem()
	}
	t, target := content.Type(), reflect.Indirect(content) // target is invalid for a nil pointer
	isPointer := t.Kind() == reflect.Pointer
	hasHandles, hasLocks := view.inspectType(t)
	switch {
	case target.CanAddr() && getSynchronizedType(target.Type()) != nil:
		if (!isPointer || !view.isCommitter) && view.visit(target) {
			view.synchronized = append(view.synchronized, synchronizedField{path, target})
		}
	case t.PkgPath() == "sync" || isPointer && isMutex(t.Elem()):
	case target.CanAddr() && view.isAccumulator(target):
	case !hasHandles && !hasLocks && (v.Kind() != reflect.Struct || !hasExcludedField(t)):
		return true
	case hasHandles && view.isResourceType(t), isPointer && view.isCommitter && column.IsSynchronized(t.Elem()):
		view.hasResources = view.hasResources || !v.IsZero()
	case target.CanAddr() && target.Kind() == reflect.Struct:
		view.addStruct(path, target, refill && !isPointer)
	case isPointer && content.IsNil() && (view.isBeforeOpen || hasHandles), !hasLocks:
		view.unsavable = append(view.unsavable, namedValue{path, v})
	case isPointer && content.IsNil():
		view.refuse(path, fmt.Sprintf("is a nil %s, which has a lock and so cannot be restored unless Open creates it", udf.TypeName(t)))
	default:
		view.refuse(path, fmt.Sprintf("is a %s, whose elements have locks or atomics that a checkpoint cannot save", udf.TypeName(t)))
	}
	return false
}

func hasExcludedField(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool { return field.Name != "_" && isExcluded(field) })
}

// inspectType counts a custom accumulator as a handle, because it is saved separately.
func (view *objectView) inspectType(t reflect.Type) (hasHandles, hasLocks bool) {
	for _, part := range codec.Reach(t) {
		if part.Kind() == reflect.Pointer {
			hasHandles = hasHandles || part != t && view.isAccumulatorType(part.Elem())
			part = part.Elem()
		}
		hasLocks = hasLocks || isMutex(part) || getSynchronizedType(part) != nil
	}
	return hasHandles || codec.Check(t) != nil, hasLocks
}

func (view *objectView) isAccumulator(v reflect.Value) bool {
	return view.accumulators != nil && view.accumulators.HasCustomAt(v.Addr())
}

func (view *objectView) isAccumulatorType(t reflect.Type) bool {
	return view.accumulators != nil && view.accumulators.HasCustomOf(t)
}

// isResourceType reports whether a type that holds handles holds no data of the program:
// it is a handle, a library's struct such as a client, or a container of those.
func (view *objectView) isResourceType(t reflect.Type) bool {
	t = getElementType(t)
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	case reflect.Interface:
		return t.NumMethod() > 0
	case reflect.Struct:
		return getSynchronizedType(t) == nil && (column.IsOpaque(t) || !column.IsDeclaredByProgram(t) || view.isAccumulatorType(t))
	}
	return false
}

// getElementType returns what is inside the pointers, slices, arrays and maps of t.
func getElementType(t reflect.Type) reflect.Type {
	containers := []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}
	for seen := map[reflect.Type]bool{}; slices.Contains(containers, t.Kind()) && !seen[t]; t = t.Elem() {
		seen[t] = true
	}
	return t
}
