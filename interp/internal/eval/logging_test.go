package eval

import (
	"regexp"
	"testing"
)

func TestLogsNameTheCell(t *testing.T) {
	const setup = `var out bytes.Buffer
timeless := &slog.HandlerOptions{AddSource: true, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr { if a.Key == "time" { return slog.Attr{} }; return a }}
type passOn struct{ slog.Handler }
func (p passOn) Handle(ctx context.Context, r slog.Record) error {
	frame, _ := runtime.CallersFrames([]uintptr{r.PC}).Next()
	fmt.Fprintln(&out, frame.File, frame.Line, r.Source().Line)
	return p.Handler.Handle(ctx, r)
}`
	const code = `env.FromData(1).Map(func(int) int {
	log.New(&out, "a: b ", log.Lshortfile).Print("one")
	l := log.New(&out, "p: ", log.Llongfile|log.LstdFlags|log.Lmicroseconds|log.Lmsgprefix)
	l.Printf("%v", l.Writer() == &out)
	l.SetFlags(log.Lshortfile); l.Output(1, "here"); l.Output(2, "above")
	slog.New(slog.NewJSONHandler(&out, timeless)).Warn("json", "k", 1)
	slog.New(passOn{slog.NewTextHandler(&out, timeless)}).LogAttrs(nil, slog.LevelInfo, "text", slog.Int("k", 2))
	defer log.SetOutput(log.Writer()); defer log.SetFlags(log.Flags())
	log.SetOutput(&out); log.SetFlags(log.Lshortfile)
	log.Println("std")
	slog.Info("default")
	pc, file, line, _ := runtime.Caller(0)
	fmt.Fprintf(&out, "%s %d %q %q\n", file, line, runtime.FuncForPC(pc).Name(), runtime.FuncForPC(reflect.ValueOf(func() {}).Pointer()).Name())
	pcs := make([]uintptr, 9)
	frame, more := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)]).Next()
	fmt.Fprintln(&out, frame.File, frame.Line, more)
	trace := make([]byte, 999)
	out.Write(trace[:runtime.Stack(trace, true)])
	return 0
}).Collect(new([]int))
out.String()`
	want := regexp.MustCompile(`^a: b cell 2:2: one
[\d/]+ [\d:.]+ cell 2:4: p: true
p: cell 2:5: here
p: \?\?\?:0: above
{"level":"WARN","source":{"file":"cell 2","line":6},"msg":"json","k":1}
cell 2 7 7
level=INFO source="cell 2:7" msg=text k=2
cell 2:10: std
cell 2:11: INFO default
cell 2 12 "" ""
cell 2 15 false
cell 2:18:\d+
 +out.Write.*
 +\^
$`)
	for _, mode := range []Mode{Never, Always} {
		s := newTestSession(t, mode)
		s.must(setup)
		if got := s.must(code)[0].(string); !want.MatchString(got) {
			t.Errorf("mode %d:\n%s", mode, got)
		}
	}
}
