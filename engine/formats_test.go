package engine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
)

// The fixtures in testdata were written by the code that was current for their
// format, with -update and the format's number here. They must never be written again.
const fixtureFormat = 2

// forEachFormat calls check with the fixture of every format.
func forEachFormat(t *testing.T, name string, write func() []byte, check func(t *testing.T, fixture []byte)) {
	if *update {
		must(t, os.WriteFile(fmt.Sprintf("testdata/%s-format-%d", name, fixtureFormat), write(), 0o666))
	}
	for format := 1; format <= fixtureFormat; format++ {
		fixture, err := os.ReadFile(fmt.Sprintf("testdata/%s-format-%d", name, format))
		must(t, err)
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { check(t, fixture) })
	}
}

// A flinkState is a piece as Flink stores it, under the UID of its operator.
type flinkState struct {
	UID   string
	Group int
	Data  []byte
}

type exhaustionWire struct{ onExhausted func() }

func (exhaustionWire) Send(int, int, *flow.Batch) {}
func (exhaustionWire) End(int, int)               {}
func (w exhaustionWire) Exhausted()               { w.onExhausted() }

// runWorker runs a scenario as a cluster's worker does. It returns the state
// soon after the record stopAt, or runs to the end if there is no such record.
func runWorker(t *testing.T, sc scenario, l *ledger, restored []flinkState, stopAt int64) (saved []flinkState) {
	var part *job.Part
	var saveErr error
	save := func() {
		var pieces []job.Piece
		pieces, saveErr = part.Save(1)
		for _, piece := range pieces {
			if len(piece.Data) > 0 {
				saved = append(saved, flinkState{part.Holders()[piece.Holder].UID, piece.Group, piece.Data})
			}
		}
		part.Stop(false)
	}
	env, config := local(), job.Config{Parallelism: 1, BatchSize: 7}
	sc.add(env, func(e event) (bool, error) {
		if e.Value == stopAt {
			part.Do(save)
		}
		return true, nil
	}, l)
	part, err := job.NewPart(env.GetSinkNodes(), config, nil, job.Place{}, 1)
	must(t, err)
	var place job.Place
	for _, s := range restored {
		holder := slices.IndexFunc(part.Holders(), func(h job.Holder) bool { return h.UID == s.UID })
		if holder < 0 {
			t.Fatalf("no operator has the UID %s", s.UID)
		}
		place.Saved = append(place.Saved, job.Piece{Holder: holder, Group: s.Group, Data: s.Data})
	}
	part.Stop(false)
	part, err = job.NewPart(env.GetSinkNodes(), config, nil, place, 1)
	must(t, err)
	must(t, part.Run(exhaustionWire{func() {
		part.Do(func() {
			part.Finish()
			part.Stop(false)
		})
	}}))
	must(t, saveErr)
	return saved
}

func TestClusterStateOfEveryFormatOpens(t *testing.T) {
	sc := scenario{events: history(7, 400, 4*disorder), recipes: recipes()}
	write := func() []byte {
		data, err := json.Marshal(runWorker(t, sc, new(ledger), nil, 110))
		must(t, err)
		return compress(t, data)
	}
	expected := sc.unbroken(t, local().SetBatchSize(7))
	forEachFormat(t, "cluster", write, func(t *testing.T, fixture []byte) {
		var restored []flinkState
		must(t, json.Unmarshal(decompress(t, fixture), &restored))
		l := new(ledger)
		equal(t, len(runWorker(t, sc, l, restored, 110)), 0) // record 110 is not read again
		equal(t, sorted(l.all()), sorted(expected.lines))
	})
}

func TestSavepointOfEveryOperatorInFormat2Opens(t *testing.T) {
	const path = "testdata/savepoint-format-2"
	sc := scenario{events: history(7, 400, 4*disorder), recipes: recipes()}
	if *update && fixtureFormat == 2 {
		data, err := os.ReadFile(sc.stopMidway(t, local(), 110, new(ledger)))
		must(t, err)
		must(t, os.WriteFile(path, compress(t, data), 0o666))
	}
	fixture, err := os.ReadFile(path)
	must(t, err)
	env, l, firstRead := local().RestoreFromSavepoint(writeTemporary(t, decompress(t, fixture))), new(ledger), int64(400)
	sc.add(env, func(e event) (bool, error) { firstRead = min(firstRead, e.Value); return true, nil }, l)
	result, err := env.Execute()
	must(t, err)
	equal(t, firstRead > 110, true)
	got, expected := outcomeOf(result, l), sc.unbroken(t, local())
	got.lines, expected.lines = sorted(got.lines), sorted(expected.lines)
	got.equal(t, expected)
}

func writeTemporary(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "snapshot")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func compress(t *testing.T, data []byte) []byte {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(data)
	must(t, errors.Join(err, w.Close()))
	return compressed.Bytes()
}

func decompress(t *testing.T, data []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	data, err = io.ReadAll(r)
	must(t, err)
	return data
}

// A snapshotNumberer saves its count through its own methods.
type snapshotNumberer struct{ count int64 }

func (n *snapshotNumberer) Map(e event) [2]int64 {
	n.count++
	return [2]int64{n.count, e.Value}
}

func (n *snapshotNumberer) SnapshotState() int64        { return n.count }
func (n *snapshotNumberer) RestoreState(counts []int64) { n.count = counts[0] }

// addConnectors adds every kind of bounded source that has a position, and counts each record.
// The gate is called with the name of the source of each record.
func addConnectors(env *engine.Environment, isResumed bool, gate func(source string)) {
	limit := int64(30)
	if isResumed {
		limit = 60
	}
	readWords := func(r io.Reader, emit func(string)) error {
		data, err := io.ReadAll(r)
		for word := range strings.FieldsSeq(string(data)) {
			emit(word)
		}
		return err
	}
	type row struct{ N int }
	sources := []*engine.DataStream{
		env.FromSequence(1, 60), env.FromData("ends", "early"), env.AddSource(&ticker{limit: limit, ends: isResumed}).Map(&snapshotNumberer{}),
		env.ReadTextFile("input/rows.txt"), env.ReadCSV("input/rows.csv", row{}), env.ReadJSON("input/rows.jsonl", row{}),
		env.ReadFile(readWords, "input/rows.txt"),
	}
	var counts []engine.Stream
	for i, source := range sources {
		name := fmt.Sprint("source", i)
		counts = append(counts, source.Map(func(v any) event { gate(name); return event{name + " " + fmt.Sprint(v), 0, 1} }))
	}
	counts[0].(*engine.DataStream).Union(counts[1:]...).KeyBy("Key").Sum("Value").Map(func(e event) string { return fmt.Sprint(e) }).SinkTo(engine.FileSink("output"))
}

// enterInputDirectory changes to a new directory with the input of addConnectors.
func enterInputDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("input", 0o777))
	for name, layout := range map[string][2]string{"rows.txt": {"", "word%d\n"}, "rows.csv": {"N\n", "%d\n"}, "rows.jsonl": {"", `{"N":%d}` + "\n"}} {
		data := []byte(layout[0])
		for i := range 60 {
			data = fmt.Appendf(data, layout[1], i)
		}
		must(t, os.WriteFile(filepath.Join("input", name), data, 0o666))
	}
}

// writeConnectorsFixture returns a savepoint and the output before it, by file name.
func writeConnectorsFixture(t *testing.T) map[string][]byte {
	enterInputDirectory(t)
	env, counts, reached := local().SetBatchSize(1), map[string]int{}, make(chan struct{})
	signal := sync.OnceFunc(func() { close(reached) })
	addConnectors(env, false, func(source string) {
		time.Sleep(10 * time.Millisecond)
		counts[source]++
		if counts["source2"] > 5 && counts["source6"] > 5 {
			signal()
		}
	})
	client, err := env.ExecuteAsync()
	must(t, err)
	<-reached
	path, err := client.StopWithSavepoint(t.TempDir())
	must(t, err)
	data, err := os.ReadFile(path)
	must(t, err)
	directory, err := os.Getwd()
	must(t, err)
	// The sink's absolute path becomes a relative one of the same length.
	data = bytes.ReplaceAll(data[:len(data)-crc32.Size], []byte(directory), []byte("."+strings.Repeat("/", len(directory)-1)))
	files := map[string][]byte{"savepoint": binary.BigEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))}
	parts, err := filepath.Glob("output/*")
	must(t, err)
	for _, part := range parts {
		files[part], err = os.ReadFile(part)
		must(t, err)
	}
	return files
}

func TestConnectorsResumeFromFormat1(t *testing.T) {
	path, err := filepath.Abs("testdata/connectors-format-1")
	must(t, err)
	if *update && fixtureFormat == 1 {
		data, err := json.Marshal(writeConnectorsFixture(t))
		must(t, err)
		must(t, os.WriteFile(path, compress(t, data), 0o666))
	}
	fixture, err := os.ReadFile(path)
	must(t, err)
	var files map[string][]byte
	must(t, json.Unmarshal(decompress(t, fixture), &files))
	run := func(env *engine.Environment) (lines []string, counts map[string]int) {
		counts = map[string]int{}
		addConnectors(env, true, func(source string) { counts[source]++ })
		must(t, attempt(env))
		return sorted(collect[string](t, local().ReadTextFile("output"))), counts
	}
	enterInputDirectory(t)
	expectedLines, totals := run(local())

	enterInputDirectory(t)
	must(t, os.Mkdir("output", 0o777))
	for name, data := range files {
		must(t, os.WriteFile(name, data, 0o666))
	}
	lines, counts := run(local().RestoreFromSavepoint("savepoint"))
	equal(t, lines, expectedLines)
	for source, total := range totals {
		if counts[source] == total || counts[source] == 0 && source != "source1" {
			t.Errorf("%s read %d of %d records after the savepoint", source, counts[source], total)
		}
	}
}
