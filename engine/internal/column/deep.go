package column

import (
	"reflect"
	"sync"
	"unsafe"
)

// Unshare gives records lo to hi their own copies of all they refer to.
func (c Column) Unshare(lo, hi int) {
	if !c.Type.Shares {
		return
	}
	cp := copiers.Get().(*Copier)
	for i := lo; i < hi; i++ {
		cp.Unshare(c.Type, c.At(i))
	}
	cp.locks.hasTimedOut = false
	copiers.Put(cp)
}

var copiers = sync.Pool{New: func() any { return new(Copier) }}

// Clone returns a deep copy of a rich function or an accumulator, which shares
// every pointer to a synchronized struct. If v itself is a pointer, its target
// is copied in any case, and lies [Apart] from other objects.
func Clone(v reflect.Value) reflect.Value {
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	var cp Copier
	if v.Kind() != reflect.Pointer {
		cp.push(getCopyPlan(v.Type(), functionField), held.UnsafePointer(), 1)
	} else if !v.IsNil() {
		cp.redirect(getCopyPlan(v.Type().Elem(), functionField), (*Pointer)(held.UnsafePointer()), newApart(v.Type().Elem()))
	}
	cp.drain()
	return held.Elem()
}

// A Copier makes deep copies without recursion. It remembers what it has copied
// of one value, so that cycles end and what was shared inside the value stays so.
type Copier struct {
	pending     []copyTask
	pendingMaps []mapTask
	// The first copies are searched linearly; most records need no map.
	firstCopies []copyEntry
	otherCopies map[origin]Pointer

	locks lockSet

	// These serve an [AccumulatorCopier].
	owned         *referenceSet // memory that is not copied; may be nil
	keepsCapacity bool
}

const maxFirstCopies = 8

// A copyTask is an array of plain copies whose references still lead to the originals.
type copyTask struct {
	plan  *copyPlan
	base  Pointer
	count int
}

// A mapTask is a new map that has no entries yet.
type mapTask struct {
	step             *copyStep
	original, copied reflect.Value
}

type origin struct {
	at  Pointer
	typ *Type
	len int
}

type copyEntry struct {
	origin
	copied Pointer
}

type sliceHeader struct {
	data     Pointer
	len, cap int
}

// Unshare gives the record of type t at p its own copies of all it refers to.
func (c *Copier) Unshare(t *Type, p Pointer) {
	plan := t.getRecordPlan()
	if c.owned == nil && copyOnlyTarget(plan, p) {
		return
	}
	c.applySteps(plan, p)
	c.drain()
	c.locks.releaseAll()
	clear(c.firstCopies)
	c.firstCopies, c.otherCopies = c.firstCopies[:0], nil
}

// copyOnlyTarget copies a record whose one reference is a pointer to plain data,
// which needs no bookkeeping. It reports false for any other record.
func copyOnlyTarget(plan *copyPlan, p Pointer) bool {
	if len(plan.steps) != 1 || plan.steps[0].kind != pointerStep {
		return false
	}
	elem, pointer := plan.steps[0].getElem(), (*Pointer)(unsafe.Add(p, plan.steps[0].offset))
	if !elem.isLeaf() {
		return false
	}
	if *pointer != nil {
		copied := reflect.New(elem.Reflect).UnsafePointer()
		elem.Assign(copied, *pointer)
		*pointer = copied
	}
	return true
}

func (c *Copier) push(plan *copyPlan, base Pointer, count int) {
	if count > 0 && !plan.isLeaf() {
		c.pending = append(c.pending, copyTask{plan, base, count})
	}
}

func (c *Copier) drain() {
	for len(c.pending)+len(c.pendingMaps) > 0 {
		if len(c.pending) == 0 {
			c.fillMap(pop(&c.pendingMaps))
			continue
		}
		task := pop(&c.pending)
		for i := range uintptr(task.count) {
			c.applySteps(task.plan, unsafe.Add(task.base, i*task.plan.Size))
		}
	}
}

// pop removes the last element of a stack and leaves no reference to it.
func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	var top T
	top, (*stack)[last] = (*stack)[last], top
	*stack = (*stack)[:last]
	return top
}

// applySteps replaces each reference that lies inline at p by one to a plain
// copy of its target, and queues that copy.
func (c *Copier) applySteps(plan *copyPlan, p Pointer) {
	for i := range plan.steps {
		step := &plan.steps[i]
		at := unsafe.Add(p, step.offset)
		switch step.kind {
		case pointerStep:
			c.copyPointer(step.getElem(), (*Pointer)(at))
		case sliceStep:
			c.copySlice(step, (*sliceHeader)(at))
		case mapStep:
			c.copyMap(step, (*Pointer)(at))
		case interfaceStep:
			c.copyInterface(step.typ, step.scope, at)
		case arrayStep:
			elem := step.getElem()
			for k := range uintptr(step.typ.Reflect.Len()) {
				c.applySteps(elem, unsafe.Add(at, k*elem.Size))
			}
		case syncMapStep:
			c.copySyncMap(step.typ, at)
		case lockStep:
			step.typ.Zero(at)
		}
	}
}

func (c *Copier) remember(o origin, copied Pointer) {
	if len(c.firstCopies) < maxFirstCopies {
		c.firstCopies = append(c.firstCopies, copyEntry{o, copied})
		return
	}
	if c.otherCopies == nil {
		c.otherCopies = map[origin]Pointer{}
	}
	c.otherCopies[o] = copied
}

// findCopy returns the copy that has been made of o, or nil.
func (c *Copier) findCopy(o origin) Pointer {
	for i := range c.firstCopies {
		if c.firstCopies[i].origin == o {
			return c.firstCopies[i].copied
		}
	}
	if c.otherCopies == nil {
		return nil
	}
	return c.otherCopies[o]
}

func (c *Copier) copyPointer(elem *copyPlan, p *Pointer) {
	if *p == nil {
		return
	}
	from := origin{at: *p, typ: elem.Type}
	known, owned := c.findCopy(from), c.owned.find(*p)
	switch {
	case known == *p:
	case known != nil:
		*p = known
	case owned != nil && owned.isExpanded: // the function may have stored other references in it
		c.remember(from, *p)
		c.push(elem.getOwnedPlan(), *p, 1)
	case !c.isKept(*p, false):
		c.redirect(elem, p, reflect.New(elem.Reflect).UnsafePointer())
	}
}

// isKept reports whether an accumulator keeps its reference to p. If the owned
// set is partial, unlisted memory may refer to p too, and a copy would separate
// the two references; only buffers, which hold no references, are copied then.
func (c *Copier) isKept(p Pointer, isBuffer bool) bool {
	return c.owned != nil && (c.owned.isPartial && !isBuffer || c.owned.find(p) != nil)
}

// redirect copies what p points to into fresh memory, and points it there.
func (c *Copier) redirect(elem *copyPlan, p *Pointer, fresh Pointer) {
	old := *p
	*p = fresh
	c.locks.acquireAll(elem, old)
	elem.Assign(fresh, old)
	c.remember(origin{at: old, typ: elem.Type}, fresh)
	for _, t := range elem.innerTargets {
		c.remember(origin{at: unsafe.Add(old, t.offset), typ: TypeOf(t.typ)}, unsafe.Add(fresh, t.offset))
	}
	c.push(elem, fresh, 1)
}

func (c *Copier) copySlice(step *copyStep, s *sliceHeader) {
	if s.cap == 0 || c.isKept(s.data, step.getElem().isLeaf()) {
		return
	}
	elem, from := step.getElem(), origin{s.data, step.typ, s.len}
	if known := c.findCopy(from); known != nil {
		s.data, s.cap = known, s.len
		return
	}
	capacity := s.len
	if c.keepsCapacity { // an accumulator that lost its spare capacity would be copied by every append
		capacity = min(s.cap, 2*s.len)
	}
	original, length := Column{elem.Type, s.data, s.len}, s.len
	*s = sliceHeader{}
	step.typ.Value(Pointer(s)).Grow(max(capacity, 1)) // unlike MakeSlice, it allocates no header
	s.len, s.cap = length, capacity
	if elem.flat {
		copy(bytesAt(s.data, uintptr(length)*elem.Size), bytesAt(original.base, uintptr(length)*elem.Size))
	} else {
		for i := range length {
			elem.Assign(unsafe.Add(s.data, uintptr(i)*elem.Size), original.At(i))
		}
	}
	if !elem.isLeaf() {
		c.remember(from, s.data)
		c.push(elem, s.data, s.len)
	}
}

func (c *Copier) copyMap(step *copyStep, p *Pointer) {
	if *p == nil || c.isKept(*p, step.getElem().isLeaf()) {
		return
	}
	t := step.typ.Reflect
	from := origin{at: *p, typ: step.typ}
	if known := c.findCopy(from); known != nil {
		*p = known
		return
	}
	original := step.typ.Value(Pointer(p))
	copied := reflect.MakeMapWithSize(t, original.Len())
	c.remember(from, copied.UnsafePointer())
	c.pendingMaps = append(c.pendingMaps, mapTask{step, reflect.ValueOf(original.Interface()), copied})
	*p = copied.UnsafePointer()
}

// fillMap adds the entries of the original map to its copy.
func (c *Copier) fillMap(task mapTask) {
	t, elem := task.step.typ.Reflect, task.step.getElem()
	key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem())
	for entries := task.original.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		value.Elem().SetIterValue(entries)
		c.applySteps(elem, value.UnsafePointer())
		task.copied.SetMapIndex(key, value.Elem())
	}
}

func (c *Copier) copyInterface(t *Type, scope copyScope, p Pointer) {
	plan, data := getDynamicPlan(t, scope, p), getDataWord(p)
	switch {
	case plan == nil:
	case plan.isDirect:
		c.applySteps(plan, Pointer(data))
	default:
		c.copyPointer(plan, data)
	}
}

// copySyncMap replaces the plain copy of a sync.Map at p by a new map with copies of its entries.
func (c *Copier) copySyncMap(t *Type, p Pointer) {
	entries, copied := new(sync.Map), (*sync.Map)(p)
	t.Assign(Pointer(entries), p)
	t.Zero(p)
	for key, value := range entries.Range {
		c.copyInterface(TypeOf(reflect.TypeFor[any]()), recordField, Pointer(&value))
		copied.Store(key, value)
	}
}
