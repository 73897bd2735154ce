package interp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExportLocksWhatTheSessionLocks(t *testing.T) {
	const declarations = `buffer, table, total := make([]byte, 0, 16), map[int64]int64{}, 0
var hits atomic.Int64
var mu sync.Mutex
var text bytes.Buffer
type Counter struct{ n int64 }
func (c *Counter) Add(n int64) int64 { c.n += n; return n }
counter := &Counter{}
func newCounter() func(int64) int64 { var calls int64; return func(int64) int64 { calls++; return calls } }
func newEncoder(b []byte) func(int64) int { return func(n int64) int { return len(strconv.AppendInt(b, n, 10)) } }
func apply(s *engine.DataStream, f func(int64) int64) *engine.DataStream { return s.Map(f) }
func pause() { time.Sleep(1) }
type Tally struct{}
func (Tally) Map(n int64) int64 { total++; return n }
type Twice struct{ Tally }
func (t Twice) Filter(n int64) bool { return t.Map(n) > 0 }
numbers := env.SetParallelism(4).FromSequence(1, 9)`
	for _, c := range []struct {
		stream  string
		locks   int
		refusal string
	}{
		{stream: `numbers.Map(func(n int64) int { return len(strconv.AppendInt(buffer[:0], n, 10)) })`, locks: 1},
		{stream: `numbers.Map(func(n int64) int { return len(time.Unix(n, 0).AppendFormat(buffer, "06")) })`, locks: 1},
		{stream: `numbers.Map(func(n int64) int { return utf8.EncodeRune(buffer[:4], rune(n)) })`, locks: 1},
		{stream: `numbers.Map(func(n int64) int { b := &text; b.WriteByte(1); return 1 })`, locks: 1},
		{stream: `numbers.Map(func(n int64) int { return len(strconv.AppendInt(nil, table[n], 10)) })`},
		{stream: `numbers.Map(func(n int64) int64 { return hits.Add(1) })`},
		{stream: `numbers.Map(func(n int64) int64 { table[n]++; return n }).Map(func(n int64) int64 { return table[n] }).Map(func(n int64) int { return total })`, locks: 2},
		{stream: `numbers.Map(newCounter())`, locks: 1},
		{stream: `numbers.Map(newEncoder(buffer))`, locks: 1},
		{stream: `numbers.Map(counter.Add)`, locks: 1},
		{stream: `apply(numbers, newCounter())`, locks: 1},
		{stream: `numbers.Map(engine.MapFunc(func(n int64) int64 { total++; return n }))`, locks: 1},
		{stream: `numbers.Map(engine.Function(func(n int64) int64 { total++; return n }))`, locks: 1},
		{stream: `func() *engine.DataStream { b := buffer; return numbers.Map(func(n int64) int { b[:1][0]++; return 1 }) }().Map(func(int) byte { return buffer[:1][0] })`, locks: 2},
		{stream: `numbers.Map(Tally{})`, locks: 1},
		{stream: `numbers.Map(Tally{}).Filter(Twice{})`, refusal: "total cannot be exported: cell 2:1 uses it"},
		{stream: `env.AddSource(func(ctx engine.Context, emit func(int64)) error { total++; pause(); return nil })`},
		{stream: `env.AddSource(func(ctx engine.Context, emit func(int64)) error { total++; pause(); return nil }).Map(Tally{})`,
			refusal: "it would hold the lock while it waits at cell 1:11"},
		{stream: `env.FromSource(func(ctx engine.Context, emit func(int64)) error { mu.Lock(); total++; pause(); mu.Unlock(); return nil })`},
	} {
		s, dir := newSession(t, Options{Compile: CompileNever}), filepath.Join(t.TempDir(), "job")
		mustRun(t, s, "", declarations)
		mustRun(t, s, "", "stream := "+c.stream)
		message := tryExport(t, s, dir, "stream")
		if c.refusal != "" {
			if !strings.Contains(message, c.refusal) {
				t.Errorf("%s\nthe export said %s\nexpected %s", c.stream, message, c.refusal)
			}
			continue
		}
		program, err := os.ReadFile(filepath.Join(dir, "main.go"))
		if locks := strings.Count(string(program), "turn.Lock()") + strings.Count(string(program), "inTurn("); err != nil || locks != c.locks {
			t.Errorf("%s\nhas %d locks, expected %d; the export said %s%s", c.stream, locks, c.locks, message, program)
		}
	}
}
