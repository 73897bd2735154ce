package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A journal is written by the debugger's job, and read while that stands still.
// The job is one thread that passes one record at a time by plain calls, so what
// an operator receives is always the record that was last handed on.
type journal struct {
	Inspector
	calendar
	watchers []*watcher // by operator number, less one

	steps   []*Step
	events  []Event // of the step in progress
	written int

	items   []*item
	inputs  []*item
	rows    []*item
	handing []*item // the records that are being handed on, the latest last
}

// An item is a record that an operator has emitted.
type item struct {
	id         int
	by         *watcher
	side       string
	value      any
	text       string
	time       int64
	input, row int // its number as either, or 0

	from    []int  // the items that it was made of, in order
	earlier []int  // others that may have shaped it through state
	how     string // "window 12:00–12:10 of key 7 fired, as the watermark reached its end"
	visits  []*visit
}

// A visit is an item's arrival at an operator.
type visit struct {
	at        *watcher
	item      *item
	key       string
	windows   []flow.Span
	refusal   string
	late      bool
	watermark int64 // the operator's, before it
}

func (j *journal) log(w *watcher, kind EventKind, value any, format string, args ...any) {
	j.events = append(j.events, Event{w.number, w.title, kind, fmt.Sprintf(format, args...), value})
	if j.written++; j.written > MaxEvents {
		w.sub.Fail(fmt.Errorf("the debugger keeps at most %s events", number(MaxEvents)))
	}
}

func (j *journal) addRow(*flow.Batch) {
	it := j.handing[len(j.handing)-1]
	j.rows = append(j.rows, it)
	it.row = len(j.rows)
	j.events = append(j.events, Event{len(j.watchers) + 1, "result", Row, fmt.Sprintf("%d: %s", it.row, it.text), it.value})
}

func (j *journal) finishStep(heading string) {
	slices.SortStableFunc(j.events, func(a, b Event) int { return cmp.Compare(a.Operator, b.Operator) })
	j.steps, j.events = append(j.steps, &Step{len(j.steps) + 1, heading, j.events}), nil
}

// A watcher stands between one operator and the job. It is that operator's
// [flow.Spec], the [flow.Operator] that the job sees, and its [flow.Watcher].
type watcher struct {
	*journal
	*plan.Node
	number int
	title  string
	sub    *flow.Subtask
	inner  flow.Operator

	visits     []*visit
	departures []*visit // if it makes watermarks
	inHand     *visit
	cause      item  // from, earlier and how, for what it emits next
	emitted    int   // since it last received
	sent       int64 // the latest watermark out
	idle       bool
	firings    []firing
	keys       map[string]*keyState
	touched    []*keyState
	unsorted   map[string][]int // a sort's records, by text
}

type firing struct {
	window  flow.Span
	after   int // visits
	records []int
}

// A keyState is what is remembered of one key at one operator.
type keyState struct {
	key     column.Column
	name    string // ` of key "a"`, or empty
	records []int  // since its state was last empty
	shown   map[flow.Span]string
	timers  map[flow.Span]string
}

func (j *journal) watch(n *plan.Node) *watcher {
	w := &watcher{journal: j, Node: n, number: len(j.watchers) + 1, sent: flow.MinTime, keys: map[string]*keyState{}, unsorted: map[string][]int{}}
	w.title, j.watchers = title(w.number, n), append(j.watchers, w)
	return w
}

func (w *watcher) New(s *flow.Subtask) flow.Operator {
	w.attach(s)
	w.inner = w.Spec.New(s)
	return w
}

func (w *watcher) attach(s *flow.Subtask) {
	w.sub, s.Watcher, s.Out = s, w, w.tap("", s.Out)
	for _, side := range s.Sides {
		side.Out = w.tap(side.Name, side.Out)
	}
}

func (w *watcher) tap(side string, next func(*flow.Batch)) func(*flow.Batch) {
	return func(b *flow.Batch) {
		if b.Len > 0 {
			w.handing = append(w.handing, w.emit(side, b))
			defer func() { w.handing = w.handing[:len(w.handing)-1] }()
		}
		if n := len(b.Marks); n > 0 && side == "" {
			w.noteMark(b.Marks[n-1])
		}
		next(b)
	}
}

// noteMark logs a watermark where it is made, and where it matters.
func (w *watcher) noteMark(m flow.Mark) {
	switch shown := w.Watermarks || usesEventTime(w.Node) || len(w.Inputs) > 1; {
	case shown && m.Time > w.sent:
		w.log(w, Watermark, nil, "%s → %s", w.moment(w.sent), w.moment(m.Time))
	case shown && m.Idle && !w.idle:
		w.log(w, Watermark, nil, "idle, so others do not wait for it")
	}
	w.sent, w.idle = m.Time, m.Idle
}

func (w *watcher) emit(side string, b *flow.Batch) *item {
	it := &item{id: len(w.items), by: w, side: side, value: flow.Own(b.Values.Value(0)), time: b.Time(0)}
	it.text, it.from, it.earlier, it.how = w.format(it.value), w.cause.from, w.cause.earlier, w.cause.how
	if queue := w.unsorted[it.text]; len(queue) > 0 {
		it.from, w.unsorted[it.text] = queue[:1], queue[1:]
	}
	if w.items = append(w.items, it); w.Watermarks {
		w.departures = append(w.departures, &visit{at: w, item: it, watermark: w.sent})
	}
	w.emitted++
	kind, text := Emitted, it.text
	if w.Source != nil {
		w.inputs = append(w.inputs, it)
		kind, it.input = Read, len(w.inputs)
	} else if w.inHand != nil && w.inHand.item.text == text {
		text = "the same"
	}
	if it.time != flow.MinTime && (w.inHand == nil || w.inHand.item.time != it.time) && it.time != flow.MaxTime {
		text += ", stamped " + w.moment(it.time)
	}
	if side != "" {
		text += fmt.Sprintf(", to the side output %q", side)
	}
	w.log(w, kind, it.value, "%s", text)
	return it
}

func (w *watcher) Process(input int, b *flow.Batch) {
	if b.Len > 0 {
		w.receive(input, b)
	}
	w.inner.Process(input, b)
	if _, filters := w.Spec.(operator.Filter); filters && b.Len > 0 && w.emitted == 0 {
		w.log(w, Dropped, nil, "its condition is false")
	}
	w.rest()
}

func (w *watcher) receive(input int, b *flow.Batch) {
	it := w.handing[len(w.handing)-1]
	v := &visit{at: w, item: it, watermark: w.sub.Watermark}
	it.visits, w.visits = append(it.visits, v), append(w.visits, v)
	w.inHand, w.emitted, w.cause = v, 0, item{from: []int{it.id}}
	text := it.text
	if hasTwoInputs(w.Node) {
		text = [...]string{"left ", "right "}[input] + text
	}
	var key reflect.Value
	if b.Keys.Type != nil {
		key = b.Keys.Value(0)
		v.key = w.quote(key.Interface())
		text += ", key " + v.key
	}
	switch k := w.touch(key); spec := w.Spec.(type) {
	case operator.Reduce:
		w.cause.earlier, k.records = k.records, append(k.records, it.id)
	case operator.Process:
		if spec.Key != nil || spec.Shared != nil {
			w.cause.earlier, k.records = k.records, append(k.records, it.id)
		}
	case operator.Sort:
		w.unsorted[it.text] = append(w.unsorted[it.text], it.id)
	}
	w.log(w, Received, it.value, "%s", text)
}

// touch notes that a key's state may be about to change.
func (w *watcher) touch(key reflect.Value) *keyState {
	var name string
	if key.IsValid() {
		name = " of key " + w.format(key.Interface())
	}
	k := w.keys[name]
	if k == nil {
		k = &keyState{name: name}
		if w.keys[name] = k; key.IsValid() {
			k.key = column.New(key.Type(), 1)
			k.key.Set(0, key)
		}
	}
	if n := len(w.touched); n == 0 || w.touched[n-1] != k {
		w.touched = append(w.touched, k)
	}
	return k
}

// rest logs how the state has changed, once the operator has returned.
func (w *watcher) rest() {
	if op, ok := w.inner.(flow.Inspectable); ok {
		for _, k := range w.touched {
			w.compare(k, op)
		}
	}
	w.inHand, w.cause, w.touched = nil, item{}, w.touched[:0]
}

func (w *watcher) compare(k *keyState, op flow.Inspectable) {
	shown, timers := map[flow.Span]string{}, map[flow.Span]string{}
	for h := range op.Held(k.key) {
		if h.Key.IsValid() == (k.key.Type != nil) {
			shown[h.Window] = w.contents(pieceOf(h, reflect.Value.Interface), hasTwoInputs(w.Node))
			timers[h.Window] = w.timers(h.Timers)
		}
	}
	windows := slices.AppendSeq(slices.Collect(maps.Keys(k.shown)), maps.Keys(shown))
	slices.SortFunc(windows, func(a, b flow.Span) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)) })
	for _, window := range slices.Compact(windows) {
		subject := k.name
		if window != (flow.Span{}) && window != flow.Forever {
			subject = " of " + w.span(window) + subject
		}
		if subject != "" {
			subject = subject[len(" of "):] + ": "
		}
		if before, after := k.shown[window], shown[window]; before != after {
			w.log(w, Changed, nil, "%s%s → %s", subject, cmp.Or(before, "empty"), cmp.Or(after, "empty"))
		}
		if before, after := k.timers[window], timers[window]; before != after {
			w.log(w, Changed, nil, "%stimers %s → %s", subject, cmp.Or(before, "none"), cmp.Or(after, "none"))
		}
	}
	if k.shown, k.timers = shown, timers; len(shown) == 0 {
		k.records = nil
	}
}

func (w *watcher) Finish() {
	w.inner.Finish()
	w.rest()
}

func (w *watcher) Deadline() int64 {
	if op, ok := w.inner.(flow.Clocked); ok {
		return op.Deadline()
	}
	return flow.MaxTime
}

func (w *watcher) Tick(now int64) {
	w.inner.(flow.Clocked).Tick(now)
	w.rest()
}

func (w *watcher) InHand() int {
	if w.inHand == nil {
		return -1
	}
	return w.inHand.item.id
}

func (w *watcher) Entered(window flow.Span) {
	if w.inHand.windows = append(w.inHand.windows, window); window != flow.Forever {
		w.log(w, Entered, nil, "goes into %s", w.span(window))
	}
}

func (w *watcher) Refused(why flow.Refusal, watermark int64) {
	v := w.inHand
	v.late, v.watermark = why != flow.BetweenWindows, watermark
	switch late := fmt.Sprintf("late: it is stamped %s, and the watermark was at %s already", w.moment(v.item.time), w.moment(watermark)); why {
	case flow.TooLate:
		v.refusal = "dropped as " + late
	case flow.Diverted:
		v.refusal = late
	case flow.BetweenWindows:
		v.refusal = "dropped: it falls in a gap between windows"
	}
	w.cause = item{from: []int{v.item.id}}
	w.log(w, Refused, v.item.value, "%s", v.refusal)
}

func (w *watcher) Fired(key reflect.Value, window flow.Span, why string, records []int) {
	name := "the window"
	if window != flow.Forever {
		name = "window " + w.span(window)
	}
	name += w.touch(key).name
	w.cause = item{from: records, how: name + " fired, because " + why}
	w.firings = append(w.firings, firing{window, len(w.visits), records})
	w.log(w, Fired, nil, "%s, with %s, because %s", name, counted(len(records), "record"), why)
}

func (w *watcher) Rang(key reflect.Value, clock flow.Clock, at int64) {
	k := w.touch(key)
	w.cause = item{from: k.records, how: fmt.Sprintf("the %s timer%s for %s went off", [...]string{"event-time", "processing-time"}[clock], k.name, w.moment(at))}
	w.log(w, Rang, nil, "%s", w.cause.how)
}

func (w *watcher) Paired(left, right int) {
	w.cause.from = []int{min(left, right), max(left, right)}
}
