package engine_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// A logRow's Time is unique, and ascends within its file.
type logRow struct{ File, User, Time, Count int64 }

func parseLogRow(line string) (row logRow, err error) {
	_, err = fmt.Sscanf(line, "%d,%d,%d,%d", &row.File, &row.User, &row.Time, &row.Count)
	return row, err
}

func writeTextFile(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// A logSet describes a directory of sorted log files.
type logSet struct {
	fileCount, rowCount int
	isOverlapping       bool
	hasGzip             bool // every other file is compressed
}

func (s logSet) write(t testing.TB) (directory string) {
	directory = t.TempDir()
	texts := make([]strings.Builder, s.fileCount)
	for i := range s.rowCount {
		file := i * s.fileCount / s.rowCount
		if s.isOverlapping {
			file = i % s.fileCount
		}
		fmt.Fprintf(&texts[file], "%d,%d,%d,1\n", file, i*7%13, 1_700_000_000_000+i)
	}
	for i := range texts {
		text := texts[i].String()
		if s.hasGzip && i%2 == 0 {
			text = gzipped(text)
		}
		writeTextFile(t, filepath.Join(directory, fmt.Sprintf("day%d.log", i+1)), text)
	}
	return directory
}

func readLogRows(env *engine.Environment, path string, options ...engine.Option) *engine.DataStream {
	return env.ReadCSV(path, logRow{}, append(options, engine.Columns("file", "user", "time", "count"))...)
}

func copyLogRow(row logRow) logRow { return row }

func assignLogTime(rows *engine.DataStream) *engine.DataStream {
	return rows.AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("Time"))
}

// logPipelines read the same rows in different ways.
var logPipelines = []func(env *engine.Environment, path string) *engine.DataStream{
	func(env *engine.Environment, path string) *engine.DataStream { return readLogRows(env, path) },
	func(env *engine.Environment, path string) *engine.DataStream {
		return env.ReadTextFile(path).Map(parseLogRow)
	},
	func(env *engine.Environment, path string) *engine.DataStream {
		return readLogRows(env, path).Rebalance().Map(copyLogRow).Shuffle().Filter(func(logRow) bool { return true })
	},
	func(env *engine.Environment, path string) *engine.DataStream {
		return readLogRows(env, path).SetParallelism(1).FlatMap(func(row logRow, emit func(logRow)) { emit(row) }).SetParallelism(3).Rescale()
	},
	func(env *engine.Environment, path string) *engine.DataStream {
		return env.ReadFile(func(file io.Reader, emit func(string)) {
			for lines := bufio.NewScanner(file); lines.Scan(); {
				emit(lines.Text())
			}
		}, path).Map(parseLogRow)
	},
	func(env *engine.Environment, path string) *engine.DataStream {
		empty := readLogRows(env, path).Filter(func(logRow) bool { return false })
		return readLogRows(env, path).Union(empty).Map(copyLogRow)
	},
}

func sumCounts(rows []logRow) (total int) {
	for _, row := range rows {
		total += int(row.Count)
	}
	return total
}

func TestFilesKeepOrderAndLoseNoRowAsLate(t *testing.T) {
	for seed := range uint64(36) {
		random := rand.New(rand.NewPCG(seed, 12))
		logs := logSet{fileCount: []int{1, 2, 8, 60}[random.IntN(4)], rowCount: 6000, isOverlapping: random.IntN(2) == 0, hasGzip: random.IntN(2) == 0}
		parallelism, hasWatermarks := 1+random.IntN(4), random.IntN(4) > 0
		t.Run(fmt.Sprintf("seed %d %+v parallelism %d", seed, logs, parallelism), func(t *testing.T) {
			env := local().SetParallelism(parallelism)
			if random.IntN(3) == 0 {
				env.EnableCheckpointing(time.Millisecond, t.TempDir())
			}
			rows := logPipelines[int(seed)%len(logPipelines)](env, logs.write(t))
			var windowTotal, rowCount, disorderCount atomic.Int64
			if hasWatermarks {
				rows = assignLogTime(rows)
				rows.KeyBy("User").Window(engine.TumblingEventTimeWindows(ms(20))).Sum("Count").AddSink(func(row logRow) { windowTotal.Add(row.Count) })
			}
			getKey := func(row logRow) int64 { return row.User }
			if logs.isOverlapping {
				getKey = func(row logRow) int64 { return row.User<<32 | row.File }
			}
			rows.Map(copyLogRow).KeyBy(getKey).Reduce(func(previous, row logRow) logRow {
				if row.Time < previous.Time {
					disorderCount.Add(1)
				}
				return row
			}).AddSink(func(logRow) { rowCount.Add(1) })
			_, err := env.Execute("order")
			must(t, err)
			equal(t, disorderCount.Load(), 0)
			equal(t, rowCount.Load(), int64(logs.rowCount))
			if hasWatermarks {
				equal(t, windowTotal.Load(), int64(logs.rowCount))
			}
		})
	}
}

func TestWatermarkKeepsUpWithFiles(t *testing.T) {
	for _, logs := range []logSet{{8, 40_000, true, true}, {30, 40_000, false, true}, {200, 40_000, false, false}} {
		var largestLag int64
		rows := assignLogTime(readLogRows(local().SetParallelism(1).SetBatchSize(100), logs.write(t))).
			Process(func(ctx engine.Context, row logRow, emit func(logRow)) {
				largestLag = max(largestLag, row.Time-max(ctx.Watermark().UnixMilli(), 1_700_000_000_000))
				emit(row)
			})
		equal(t, len(collect[logRow](t, rows)), logs.rowCount)
		if largestLag == 0 || largestLag > 1000 {
			t.Errorf("%+v: largest watermark lag = %d ms, expected 1 to 1000", logs, largestLag)
		}
	}
}

func TestRowThatIsLateInItsFileStaysLate(t *testing.T) {
	directory := t.TempDir()
	writeTextFile(t, filepath.Join(directory, "a"), "0,0,100,1\n0,0,900,1\n0,0,110,1\n")
	writeTextFile(t, filepath.Join(directory, "b"), "1,0,800,1\n1,0,950,1\n")
	windows := assignLogTime(readLogRows(local().SetParallelism(1), directory)).WindowAll(engine.TumblingEventTimeWindows(ms(50))).Sum("Count")
	equal(t, sumCounts(collect[logRow](t, windows)), 4)
}

func TestWatermarksAfterKeyByLoseNoRowOfFiles(t *testing.T) {
	logs := logSet{fileCount: 4, rowCount: 4000, isOverlapping: true}
	for _, parallelism := range []int{1, 3} {
		rows := readLogRows(local().SetParallelism(parallelism), logs.write(t)).KeyBy("User").Map(copyLogRow)
		equal(t, sumCounts(collect[logRow](t, assignLogTime(rows).WindowAll(engine.TumblingEventTimeWindows(ms(20))).Sum("Count"))), logs.rowCount)
	}
}

func TestWatchedFilesHaveTheirOwnWatermarks(t *testing.T) {
	for i := range 4 {
		logs, parallelism := logSet{fileCount: 4, rowCount: 2004, isOverlapping: i < 2}, 1+2*(i%2)
		env := local().SetParallelism(parallelism)
		var total atomic.Int64
		assignLogTime(env.ReadTextFile(logs.write(t), engine.Watch(ms(2))).Map(parseLogRow)).
			KeyBy("User").Window(engine.TumblingEventTimeWindows(ms(20))).Sum("Count").AddSink(func(row logRow) { total.Add(row.Count) })
		job, err := env.ExecuteAsync()
		must(t, err)
		eventually(t, "all windows but the last have fired", func() bool { return total.Load() == 2000 })
		job.Cancel()
	}
}

func TestWatchedFileHoldsWatermarkUntilIdle(t *testing.T) {
	directory := t.TempDir()
	lagging := filepath.Join(directory, "a")
	writeTextFile(t, lagging, "0,0,100,1\n0,0,200,1\n")
	writeTextFile(t, filepath.Join(directory, "b"), "1,0,150,1\n1,0,900,1\n1,0,2000,1\n")
	env := local().SetParallelism(2)
	var total atomic.Int64
	assignLogTime(readLogRows(env, directory, engine.Watch(ms(2)))).
		WindowAll(engine.TumblingEventTimeWindows(ms(20))).Sum("Count").AddSink(func(row logRow) { total.Add(row.Count) })
	job, err := env.ExecuteAsync()
	must(t, err)
	defer job.Cancel()
	eventually(t, "the windows before 200 have fired", func() bool { return total.Load() == 2 })
	file, err := os.OpenFile(lagging, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteString("0,0,300,1\n0,0,400,1\n")
	must(t, errors.Join(err, file.Close()))
	eventually(t, "the windows before 400 have fired", func() bool { return total.Load() == 4 })
	must(t, os.Chtimes(lagging, time.Time{}, time.Now().Add(-time.Hour)))
	eventually(t, "the windows before 2000 have fired", func() bool { return total.Load() == 6 })
}

func TestWindowsOverFilesResumeExactly(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 13))
		logs := logSet{fileCount: 1 + 2*random.IntN(3), rowCount: 6000, isOverlapping: seed%2 == 0, hasGzip: random.IntN(2) == 0}
		input, output, checkpoints := logs.write(t), t.TempDir(), t.TempDir()
		for attempt, isComplete := 0, false; !isComplete; attempt++ {
			var remaining atomic.Int64
			remaining.Store(int64(1500 + random.IntN(500) + 500*attempt))
			env := local().SetParallelism(1+random.IntN(4)).EnableCheckpointing(time.Millisecond, checkpoints)
			assignLogTime(logPipelines[seed](env, input)).Filter(func(row logRow) (bool, error) {
				if row.Time%100 == 0 {
					time.Sleep(time.Millisecond)
				}
				if remaining.Add(-1) == 0 {
					return false, errors.New("crash")
				}
				return true, nil
			}).KeyBy("User").Window(engine.TumblingEventTimeWindows(ms(200))).Sum("Count").SinkTo(engine.FileSink(output, engine.AsCSV()))
			_, err := env.Execute("windows")
			isComplete = err == nil
			if !isComplete {
				failsWith(t, err, "crash")
			}
		}
		equal(t, sumCounts(collect[logRow](t, local().ReadCSV(output, logRow{}))), logs.rowCount)
	}
}

// A onceFilter drops the rows that it has seen before.
type onceFilter struct{ Seen map[int64]bool }

func (f *onceFilter) Filter(row logRow) bool {
	if f.Seen == nil {
		f.Seen = map[int64]bool{}
	}
	isNew := !f.Seen[row.Time]
	f.Seen[row.Time] = true
	return isNew
}

// The first row of each file is read early, for its timestamp. A function with state must not get it again after a restore.
func TestStateBeforeWatermarksSeesEachRowOnce(t *testing.T) {
	logs := logSet{fileCount: 5, rowCount: 500}
	input := logs.write(t)
	for _, sourceCount := range []int{1, 2} {
		var rowCount atomic.Int64
		var isSlow atomic.Bool
		addJob := func(env *engine.Environment) {
			for range sourceCount {
				assignLogTime(readLogRows(env, input).Filter(&onceFilter{}).SetParallelism(1)).AddSink(func(logRow) {
					if rowCount.Add(1) > 10 && isSlow.Load() {
						time.Sleep(10 * time.Millisecond)
					}
				}).SetParallelism(1)
			}
		}
		isSlow.Store(true)
		env := local().SetParallelism(sourceCount).SetBatchSize(1)
		addJob(env)
		job, err := env.ExecuteAsync()
		must(t, err)
		eventually(t, "rows have arrived", func() bool { return rowCount.Load() > 10 })
		savepoint, err := job.StopWithSavepoint(t.TempDir())
		must(t, err)
		isSlow.Store(false)
		env = local().SetParallelism(sourceCount).RestoreFromSavepoint(savepoint)
		addJob(env)
		_, err = env.Execute()
		must(t, err)
		equal(t, int(rowCount.Load()), sourceCount*logs.rowCount)
	}
}

func TestParallelParsersReportLineNumbers(t *testing.T) {
	var text strings.Builder
	text.WriteString("key,time,value\n")
	for i := range 5000 {
		value := "1"
		if i%1000 == 999 {
			value = "bad"
		}
		fmt.Fprintf(&text, "\"two\r\nlines\",%d,%s\n", i, value)
	}
	env := local().SetParallelism(3)
	var mu sync.Mutex
	var lines []string
	var rowCount atomic.Int64
	rows := env.ReadCSV(fileOf(t, text.String()), event{}, engine.BadRowsTo("bad"))
	rows.AddSink(func(event) { rowCount.Add(1) })
	rows.SideOutput("bad", engine.BadRow{}).AddSink(func(row engine.BadRow) {
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, fmt.Sprintf("%05d", row.Line))
	})
	_, err := env.Execute()
	must(t, err)
	equal(t, sorted(lines), []string{"02000", "04000", "06000", "08000", "10000"})
	equal(t, rowCount.Load(), 4995)
}

func TestFileNamesSortByValueAndAge(t *testing.T) {
	for _, expected := range [][]string{
		{"day1.csv", "day2.csv", "day10.csv", "day100000000000000000000.csv"},
		{"app.log.10.gz", "app.log.2.gz", "app.log.1", "app.log", "db.log.1", "db.log"},
		{"app.log-20241231.gz", "app.log-20250102", "app.log"},
		{"app.log.2025-01-09", "app.log.2025-01-10", "app.log"},
		{"app_2025-01-09.log", "app.2.log", "app.1.log", "app.log"},
		{"syslog.2", "syslog.1"},
		{"data.1", "data.2", "data.10", "worker.1.log", "worker.2.log"},
	} {
		directory := t.TempDir()
		for _, name := range expected {
			writeTextFile(t, filepath.Join(directory, name), name)
		}
		names := local().SetParallelism(2).ReadTextFile(directory).Map(strings.Clone).SetParallelism(1)
		equal(t, collect[string](t, names), expected)
	}
}
