package progen

import "strings"

// helpers are declared in a program when it first uses them. An @ stands for the program's suffix.
var helpers = map[string]string{
	"trace": `
type trace@ struct{ strings.Builder }

func (t *trace@) log(values ...any) { fmt.Fprintln(t, values...) }

func (t *trace@) logf(format string, values ...any) { fmt.Fprintf(t, format+"\n", values...) }

// try traces the panic that f is expected to raise.
func (t *trace@) try(f func()) {
	defer func() { t.log("recovered:", recover()) }()
	f()
}

func (t *trace@) section(title string, f func(*trace@, int64), x int64) {
	defer func() {
		if p := recover(); p != nil {
			t.log("` + Escaped + `", p)
		}
	}()
	t.log("#", title)
	f(t, x)
}`,
	"note": `
func note@[T any](t *trace@, v T) T {
	t.log("note", v)
	return v
}`,
	"choose": `
func choose@[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}`,
	"at": `
func at@[S ~[]E, E any](s S, i int) (e E) {
	if len(s) > 0 {
		e = s[uint(i)%uint(len(s))]
	}
	return
}`,
	"shorten": `
func shorten@(s string) string { return s[:min(len(s), 24)] }`,
	"truncate": `
// truncate@ avoids the conversions whose result depends on the processor.
func truncate@[F ~float32 | ~float64](f F) int32 {
	if f > -1e9 && f < 1e9 {
		return int32(f)
	}
	return 0
}`,
	"sorted": `
// sorted@ yields the first few entries of m as they are now.
func sorted@[M ~map[K]V, K comparable, V any](m M) iter.Seq2[K, V] {
	m = maps.Clone(m)
	keys := slices.SortedFunc(maps.Keys(m), func(a, b K) int {
		return cmp.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b))
	})
	return func(yield func(K, V) bool) {
		for _, k := range keys[:min(len(keys), 4)] {
			if !yield(k, m[k]) {
				return
			}
		}
	}
}`,
}

func (g *generator) helper(name string) string {
	if !g.helpers[name] {
		g.helpers[name] = true
		g.declare("%s", strings.ReplaceAll(helpers[name], "@", g.suffix))
	}
	return name + g.suffix
}
