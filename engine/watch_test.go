package engine_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A folder is changed by steps such as "add app.log one two" and "mv app.log app.log.1".
type folder struct {
	*testing.T
	dir   string
	clock time.Time
}

func (f *folder) do(step string) {
	words := strings.Fields(step)
	path := filepath.Join(f.dir, words[1])
	text, _ := os.ReadFile(path) // it may be new
	switch words[0] {
	case "add": // a word that ends in "-" is a line's first half
		f.write(path, append(text, strings.ReplaceAll(strings.Join(words[2:], "\n")+"\n", "-\n", "")...))
	case "mv":
		must(f, os.Rename(path, filepath.Join(f.dir, words[2])))
	case "cp":
		f.write(filepath.Join(f.dir, words[2]), text)
	case "truncate":
		f.write(path, nil)
	case "rm":
		must(f, os.Remove(path))
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(text)
		must(f, err)
		must(f, w.Close())
		info, err := os.Stat(path)
		must(f, err)
		f.write(path+".gz", packed.Bytes())
		must(f, os.Chtimes(path+".gz", info.ModTime(), info.ModTime()))
		must(f, os.Remove(path))
	}
}

func (f *folder) write(path string, text []byte) {
	must(f, os.WriteFile(path, text, 0o600))
	f.clock = f.clock.Add(time.Second)
	must(f, os.Chtimes(path, f.clock, f.clock))
}

func TestWatchingResumes(t *testing.T) {
	type row struct{ Word string }
	word, watch := func(r row) string { return r.Word }, engine.Watch(ms(2))
	readers := map[string]func(env *engine.Environment, path string) *engine.DataStream{
		"": func(env *engine.Environment, path string) *engine.DataStream { return env.ReadTextFile(path, watch) },
		"csv": func(env *engine.Environment, path string) *engine.DataStream {
			return env.ReadCSV(path, row{}, watch).Map(word)
		},
		"json": func(env *engine.Environment, path string) *engine.DataStream {
			return env.ReadJSON(path, row{}, watch).Map(word)
		},
		"custom": func(env *engine.Environment, path string) *engine.DataStream {
			return env.ReadFile(func(file io.Reader, emit func(string)) {
				for lines := bufio.NewScanner(file); lines.Scan(); {
					emit(lines.Text())
				}
			}, path, watch)
		},
	}
	// The job is down during each round's steps, and then reads what follows the arrow.
	for name, c := range map[string]struct {
		format, paths string
		rounds        []string
	}{
		"new files":          {"", ". *", []string{"add b 1 > 1", "add c 3; add a 2 > 2 3", "rm b; add d 4 > 4"}},
		"new lines":          {"", ". log", []string{"add log 1 2- > 1", "add log 2 3 > 22 3", "add log 4 > 4"}},
		"renamed":            {"", ". log", []string{"add log 1 > 1", "add log 2; mv log log.1; add log 3 > 2 3", "mv log.1 log.2; mv log log.1; add log 4 > 4"}},
		"copied":             {"", ". log", []string{"add log 1 > 1", "add log 2; cp log log.1; truncate log; add log 3 4 5 > 2 3 4 5", "add log 6 > 6"}},
		"packed":             {"", ". log", []string{"add log 1 > 1", "add log 2; mv log log.1; gzip log.1; add log 3 > 2 3", "add log 4 > 4"}},
		"copied while empty": {"", ". log", []string{"add log 1 > 1", "truncate log >", "add log 2; cp log log.1; truncate log > 2"}},
		"rotated away":       {"", ". log", []string{"add log 1 > 1", "rm log; add log 2; mv log log-2025-01-02; add log 3 > 2 3"}},
		"replaced":           {"", ". log", []string{"add log 1 > 1", "rm log; add log 2 3 > 2 3"}},
		"numbered name":      {"", "node-1", []string{"add node-1 1 > 1", "add node-1 2; mv node-1 node-1.2; add node-1 3; mv node-1 node-1.1; add node-1 4 > 2 3 4"}},
		"numbered neighbour": {"", "node", []string{"add node 1 > 1", "add node-2 other; add node 2 > 2"}},
		"older one stays":    {"", "log", []string{"add log.1 0; add log 1 > 1", "mv log.1 log.2; mv log log.1; add log 2 > 2"}},
		"older one packed": {"", ".", []string{
			"add log.1 0 > 0", "add log 1 > 1", "mv log.1 log.2; gzip log.2; mv log log.1; add log 2 > 2", "add log 3 > 3",
		}},
		"rotated thrice": {"", ". log *log", []string{
			"add log 1 > 1",
			"add log 2; mv log log.3; gzip log.3; add log 3; mv log log.2; gzip log.2; add log 4; mv log log.1; add log 5 > 2 3 4 5",
			"mv log.2.gz log.4.gz; mv log.1 log.2; gzip log.2; mv log log.1; add log 6 > 6",
		}},
		"csv":    {"csv", ". log", []string{"add log word a > a", "add log b; mv log log.1; add log word c d > b c d", "add log e > e"}},
		"json":   {"json", ".", []string{`add a [{"word":"a"}]; add b {"word":"b"} > a b`, `add b {"word":"c"} > c`, `add c [{"word":"d"}] > d`}},
		"custom": {"custom", ". log", []string{"add log 1 > 1", "add log 2; mv log log.1; add log 3 > 2 3", "add log 4 > 4"}},
	} {
		for path := range strings.FieldsSeq(c.paths) {
			t.Run(name+" "+path, func(t *testing.T) {
				f, checkpoints, l := &folder{t, t.TempDir(), time.Now().Add(-time.Hour)}, t.TempDir(), new(ledger)
				var want []string
				for _, round := range c.rounds {
					steps, lines, _ := strings.Cut(round, ">")
					for step := range strings.SplitSeq(steps, ";") {
						f.do(step)
					}
					want = append(want, strings.Fields(lines)...)
					env := checkpointed(checkpoints)
					readers[c.format](env, filepath.Join(f.dir, path)).AddSink(&ledgerSink{to: l})
					job := runUntil(t, env, l, len(want), "watch")
					soFar := job.Stats().Checkpoints
					eventually(t, "time to repeat a line", func() bool { return job.Stats().Checkpoints > soFar+3 })
					job.Cancel()
					equal(t, l.all(), want)
				}
			})
		}
	}
}
