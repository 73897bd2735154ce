package eval

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/interp/internal/machine"
	"github.com/runnel-go/runnel/interp/internal/rt"
)

const effectsDeclarations = `
type Item struct { Name string; N int; Tags []string; Next *Item; At time.Time }
type Shape interface{ Grow() }
type Square struct{ side int }
func (s *Square) Grow() { s.side++ }
type Dot struct{}
func (Dot) Grow() {}
type Counter struct{ n int }
func (c *Counter) Add(v int) int { c.n += v; return c.n }
type Noisy struct{}
func (Noisy) String() string { total++; return "" }
type Rich struct{ buffer []byte; hook func() }
func (r *Rich) Map(n int) []byte { r.buffer = append(r.buffer[:0], byte(n)); r.hook(); return r.buffer }
var (
	total int
	last *Item
	failed bool
	lastError error
	table = map[int]*Item{}
	buffer []byte
	text bytes.Buffer
	mu sync.Mutex
	once sync.Once
	pool = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	hits atomic.Int64
	crashed atomic.Bool
	cache sync.Map
	items = make(chan *Item, 1)
	pattern = regexp.MustCompile("a")
	logger = log.New(os.Stderr, "", 0)
	console io.Writer = os.Stdout
	memory io.Writer = new(bytes.Buffer)
	client = &http.Client{}
	file = os.Stdout
	random = rand.New(rand.NewSource(1))
	square Shape = &Square{}
	dot Shape = Dot{}
	bump = func() { total++ }
	lookup = func(m map[int]*Item, k int) string { return m[k].Name }
	handlers = map[string]func(){"a": func() { failed = true }}
)
func link(from, to *Item) { from.Next = to }
func identity(p *Item) *Item { return p }
func getLast(p *Item) *Item { if p.Next == nil { return p }; return getLast(p.Next) }
func newCounter() func(int) int { count := 0; return func(int) int { count++; return count } }
func failOnce() error { if !failed { failed = true; return errors.New("once") }; return nil }
`

// formatEffects lists what is set. A variable that is only overwritten is followed by "=".
func formatEffects(e host.Effects) string {
	var words []string
	for i := range host.MaxParams {
		for j, set := range []bool{e.WritesParam[i], e.RetainsParam[i], e.StoresShared[i], e.OutputAliasesParam[i]} {
			if set {
				words = append(words, fmt.Sprint([]string{"writes", "retains", "storesShared", "aliases"}[j], i))
			}
		}
	}
	if e.OutputShared {
		words = append(words, "shared")
	}
	if e.WritesAfterEmit {
		words = append(words, "writesAfterEmit")
	}
	for _, v := range e.WrittenVariables {
		if v.Read {
			words = append(words, v.Name)
		} else {
			words = append(words, v.Name+"=")
		}
	}
	return strings.Join(words, " ")
}

func evaluateFunc(s *testSession, source string) host.Func {
	s.t.Helper()
	s.must("subject := " + source)
	value, _ := s.Lookup("subject")
	fn := host.Func{Value: reflect.ValueOf(value)}
	if fn.Value.Kind() != reflect.Func {
		fn.Method = "Map"
	}
	return fn
}

func TestEffects(t *testing.T) {
	s := newTestSession(t, Never)
	s.must("import \"math/rand\"\n" + effectsDeclarations)
	for _, c := range []struct{ source, expected string }{
		// Ordinary functions.
		{`func(p *Item) bool { return p.N > 0 && len(p.Tags) > 1 && p.Next.Name != "" }`, ""},
		{`func(p *Item) *Item { return &Item{Name: p.Name, At: p.At.Add(1), Tags: strings.Fields(p.Name)} }`, ""},
		{`func(v Item) Item { v.N++; return v }`, "aliases0"},
		{`func(p *Item) []string { return slices.Clone(p.Tags) }`, ""},
		{`func(p *Item) []string { s := append([]string(nil), p.Tags...); sort.Strings(s); return s }`, ""},
		{`func(p *Item) string { return fmt.Sprint(p, table) }`, ""},
		{`func(b []byte) (*Item, error) { v := new(Item); err := json.Unmarshal(b, v); return v, err }`, ""},
		{`func(p *Item) *Item { out := &Item{Next: p}; out.Tags = append(out.Tags, "a"); return out }`, "aliases0"},
		{`func(p *Item) *Item { identity(p); q := identity(new(Item)); q.N++; return q }`, ""},
		{`func(s string) []string { return pattern.FindStringSubmatch(s) }`, ""},
		{`func(ctx engine.Context, n int) int { ctx.IntCounter("n").Add(1); return ctx.Key().(int) }`, ""},

		// Parameters.
		{`func(v Item) { v.Next.Next.N = 1 }`, "writes0"},
		{`func(v Item) []string { return append(v.Tags, "a") }`, "writes0 aliases0"},
		{`func(v Item) { slices.Sort(v.Tags) }`, "writes0"},
		{`func(a, b *Item) { link(a, b) }`, "writes0 retains1"},
		{`func(p *Item) { local := new(Item); link(local, p); local.Next.N++ }`, "writes0"},
		{`func(p *Item) { getLast(&Item{Next: p}).N++ }`, "writes0"},
		{`func(p *Item) { p.Next = table[0] }`, "writes0 storesShared0"},
		{`func(p *Item) { var q *Item; func() { q = p }(); q.N++ }`, "writes0"},
		{`func(p *Item) { var x any = p; x.(*Item).N++ }`, "writes0"},
		{`func(p *Counter) { add := p.Add; add(1) }`, "writes0"},
		{`func(p *Square) { Shape(p).Grow() }`, "writes0"},
		{`func(p *Item) { c := make(chan *Item, 1); c <- p; (<-c).N++ }`, "writes0"},
		{`func(p *Item) { items <- p }`, "retains0"},
		{`func(p *Item) { go func() { _ = p.N }() }`, "retains0"},
		{`func(p *Item) { pool.Put(p) }`, "retains0"},
		{`func(p *Item) { defer func() { p.N++ }() }`, "writes0"},
		{`func(p []*Item) { for v := range slices.Values(p) { v.N++ } }`, "writes0"},
		{`func(p *Item) { reflect.ValueOf(p).Elem().Field(1).SetInt(1) }`, "writes0 retains0 storesShared0"},
		{`func(b []byte) []byte { return bytes.TrimSpace(b) }`, "aliases0"},
		{`func(b []byte) int { return len(bytes.TrimFunc(b, unicode.IsSpace)) }`, ""},
		{`func(b []byte) { bytes.NewBuffer(b).WriteByte(1) }`, "writes0"},
		{`func(b []byte) string { return unsafe.String(&b[0], 1) }`, "writes0 retains0 storesShared0 shared"},

		// Output.
		{`func(k int) *Item { return table[k] }`, "shared"},
		{`func(k int) *Item { p := new(Item); last = p; return p }`, "shared last="},
		{`func(n int) []byte { buffer = strconv.AppendInt(buffer[:0], 1, 10); return buffer }`, "shared buffer"},
		{`func(n int) []byte { return text.Bytes() }`, "shared"},
		{`func(n int) []byte { b := pool.Get().(*bytes.Buffer); defer pool.Put(b); b.WriteByte(1); return b.Bytes() }`, "shared"},
		{`func(n int) *Item { return <-items }`, "shared"},
		{`func(n int) any { v, _ := cache.Load(n); return v }`, "shared"},
		{`func(state *Item, n int, emit func(*Item)) { p := new(Item); state.Next = p; emit(p) }`, "writes0 aliases0"},
		{`func(ctx engine.Context, p *Item) { ctx.Output("side", p) }`, "aliases1"},
		{`func(n int, emit func([]int)) { for i := range n { s := make([]int, 1); s[0] = i; emit(s) } }`, ""},
		{`func(s string, emit func(*Item)) { for w := range strings.FieldsSeq(s) { emit(&Item{Name: w}) } }`, ""},
		{`func(n int, emit func([]int)) { s := make([]int, 1); for i := range n { s[0] = i; emit(s) } }`, "writesAfterEmit"},
		{`func(n int, emit func(*Item)) { old := new(Item); for range n { p := new(Item); old.N++; emit(p); old = p } }`, "writesAfterEmit"},
		{`func(n int, emit func(*Item)) { p := new(Item); send := func() { emit(p) }; send(); p.N++ }`, "writesAfterEmit"},
		{`func(n int, emit func(*Item)) { p := new(Item); defer link(p, nil); emit(p) }`, "writesAfterEmit"},
		{`func(s string, emit func(*Item)) { p := new(Item); for w := range strings.FieldsSeq(s) { p.Name = w; emit(p) } }`, "writesAfterEmit"},

		// Variables.
		{`func(n int) { total += n }`, "total"},
		{`func(n int) { table[n] = nil }`, "table="},
		{`func(n int) { table[n].N++ }`, "table"},
		{`func(n int) { mu.Lock(); defer mu.Unlock(); _ = table[n] }`, ""},
		{`func(n int) { hits.Add(1); cache.Store(n, n) }`, "cache= hits"},
		{`func(n int) int64 { return hits.Load() }`, ""},
		{`func(n int) { logger.Print(n); fmt.Fprintln(os.Stdout, table); fmt.Fprintln(console, n) }`, ""},
		{`func(url string) { r, _ := client.Get(url); defer r.Body.Close(); json.NewEncoder(file).Encode(r.Status) }`, ""},
		{`func(n int) { json.NewEncoder(&text).Encode(n) }`, "text"},
		{`func(n int) int { json.NewDecoder(bytes.NewReader(buffer)).Decode(&n); return n }`, ""},
		{`func(n int) { fmt.Fprintln(memory, n) }`, "memory"},
		{`func(n int) int { return random.Intn(n) }`, "random"},
		{`func(n int) { bump(); handlers["a"]() }`, "failed= total"},
		{`func(n int) string { return lookup(table, n) }`, ""},
		{`func(n int) { square.Grow(); dot.Grow() }`, "square"},
		{`func(n int) string { return fmt.Sprint([]Noisy{{}}) }`, "total"},
		{`func(n int) { once.Do(func() { last = new(Item) }) }`, ""},
		{`newCounter()`, "count"},
		{`new(Counter).Add`, "the receiver of (*Counter).Add"},
		{`&Rich{hook: bump}`, "shared total"},

		// A fail-once flag is no state.
		{`func(n int) { if !failed { failed = true; panic(n) } }`, ""},
		{`func(n int) error { if crashed.CompareAndSwap(false, true) { return io.EOF }; return nil }`, ""},
		{`func(n int) error { mu.Lock(); defer mu.Unlock(); if !crashed.Swap(true) { return errors.New("") }; return nil }`, ""},
		{`func(n int) (int, error) { if err := failOnce(); err != nil { return 0, err }; return n, nil }`, ""},
		{`func(n int) error { total++; return lastError }`, "total"},
		{`func(n int) { _ = failOnce() }`, "failed"},
		{`func(n int) { defer func() { recover() }(); total++; panic(n) }`, "total"},
	} {
		summary, ok := s.lowered.Summarize(evaluateFunc(s, c.source))
		if actual := formatEffects(summary); !ok || actual != c.expected {
			t.Errorf("%s\n  actual %s\nexpected %s", c.source, cmp.Or(actual, "none"), cmp.Or(c.expected, "none"))
		}
	}
}

func TestWrittenVariableIsTheSessionsOwn(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(`func newCounter() func() int { count := 0; return func() int { count++; return count } }`)
	summary, _ := s.lowered.Summarize(evaluateFunc(s, `newCounter()`))
	summary.WrittenVariables[0].Value.SetInt(41)
	s.expect(`subject()`, "42")
}

func TestLocks(t *testing.T) {
	s := newTestSession(t, Never)
	s.must("import \"math/rand\"\n" + effectsDeclarations)
	for source, expected := range map[string]rt.Access{
		`func(p *Item) { p.N++ }`:                                   rt.None,
		`func(n int) string { return table[n].Name }`:               rt.Read,
		`func(n int) { hits.Add(1); logger.Print(n) }`:              rt.Read,
		`func(n int) { strconv.AppendInt(buffer[:0], 1, 10) }`:      rt.Write,
		`func(n int) { if !failed { failed = true; panic(n) } }`:    rt.Write,
		`func(n int) { p := new(Item); link(p, last); p.Next.N++ }`: rt.Write,
	} {
		fn, _ := machine.Open(machine.GetFuncValue(evaluateFunc(s, source)))
		if actual, _ := fn.Code().Locks(); actual != expected {
			t.Errorf("%s needs lock %d, expected %d", source, actual, expected)
		}
	}
}

func TestFingerprint(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(`func newScaler(factor int) func(int) int { return func(n int) int { return n * factor } }
func newCounter() func() int { count := 0; return func() int { count++; return count } }`)
	for source, expected := range map[string]host.Fingerprint{
		"func(n int) int {\n// doubles\nreturn n*2\n}": {Source: "func ( n int ) int { return n * 2 }"},
		`newScaler(1000)`:       {Source: "func ( n int ) int { return n * factor }", Captured: []any{int64(1000)}},
		`newCounter()`:          {Source: "func ( ) int { count ++ return count }", IsPartial: true},
		`new(bytes.Buffer).Len`: {Source: "(*bytes.Buffer).Len$bound", IsPartial: true},
	} {
		actual, _ := s.lowered.Fingerprint(evaluateFunc(s, source))
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s has the fingerprint %+v, expected %+v", source, actual, expected)
		}
	}
}
