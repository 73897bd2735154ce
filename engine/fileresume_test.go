package engine_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// formatNumbers returns a line for each of count numbers.
func formatNumbers(first, count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strconv.Itoa(first+i) + "\n")
	}
	return text.String()
}

func sumNumbers(first, count int) int { return count*first + count*(count-1)/2 }

// addSumJob adds a job that stores the running sum of the numbers that parse returns.
func addSumJob(lines *engine.DataStream, parse func(string) (int, error), sum *atomic.Int64) {
	lines.Map(parse).KeyBy(func(int) int { return 0 }).Reduce(func(a, b int) int { return a + b }).AddSink(func(n int) { sum.Store(int64(n)) })
}

func TestResumeVerifiesConsumedBytes(t *testing.T) {
	first, second := formatNumbers(10_000, 1000), formatNumbers(20_000, 3000)
	total := sumNumbers(10_000, 1000) + sumNumbers(20_000, 3000)
	for _, test := range []struct {
		name        string
		files       map[string]string // "" removes the file
		expectedSum int
		refusedFile string
	}{
		{name: "unchanged", expectedSum: total},
		{name: "appended to both", files: map[string]string{"a": first + "1\n", "b": second + "2\n"}, expectedSum: total + 3},
		{name: "shortened after the offset", files: map[string]string{"b": strings.Replace(second, "22999", "5", 1)}, expectedSum: total - 22999 + 5},
		{name: "file added", files: map[string]string{"0": "7\n"}, expectedSum: total + 7},
		{name: "completed file removed", files: map[string]string{"a": ""}, expectedSum: total},
		{name: "completed file edited", files: map[string]string{"a": strings.Replace(first, "10999", "10990", 1)}, refusedFile: "a"},
		{name: "edited before the offset", files: map[string]string{"b": strings.Replace(second, "20900", "20901", 1)}, refusedFile: "b"},
		{name: "truncated", files: map[string]string{"b": second[:5000]}, refusedFile: "b"},
		{name: "completed file renamed", files: map[string]string{"a": "", "a.1": first}, refusedFile: "a.1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			input := t.TempDir()
			writeTextFile(t, filepath.Join(input, "a"), first)
			writeTextFile(t, filepath.Join(input, "b"), second)
			var sum atomic.Int64
			var isSlow, hasReachedOffset atomic.Bool
			parse := func(line string) (int, error) {
				if line == "21000" {
					hasReachedOffset.Store(true)
				}
				if isSlow.Load() && hasReachedOffset.Load() {
					time.Sleep(10 * time.Millisecond)
				}
				return strconv.Atoi(line)
			}
			isSlow.Store(true)
			env := local().SetParallelism(1).SetBatchSize(2)
			addSumJob(env.ReadTextFile(input), parse, &sum)
			job, err := env.ExecuteAsync("sum")
			must(t, err)
			eventually(t, "the second file is partly read", hasReachedOffset.Load)
			savepoint, err := job.StopWithSavepoint(t.TempDir())
			must(t, err)

			for name, text := range test.files {
				if text == "" {
					must(t, os.Remove(filepath.Join(input, name)))
				} else {
					writeTextFile(t, filepath.Join(input, name), text)
				}
			}
			isSlow.Store(false)
			env = local().SetParallelism(3).RestoreFromSavepoint(savepoint)
			addSumJob(env.ReadTextFile(input), parse, &sum)
			_, err = env.Execute("sum")
			if test.refusedFile != "" {
				failsWith(t, err, filepath.Join(input, test.refusedFile), "changed")
				return
			}
			must(t, err)
			equal(t, int(sum.Load()), test.expectedSum)
		})
	}
}

// The checkpoints were written in format 1 after about half of the lines, the parallel one by three subtasks.
func TestFilePositionsOfFormat1Resume(t *testing.T) {
	fixtures, err := filepath.Abs("testdata/filepositions")
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("input", 0o700))
	total := 0
	for _, part := range []int{1, 2, 10} {
		writeTextFile(t, "input/part"+strconv.Itoa(part)+".txt", formatNumbers(1000*part, 1000))
		total += sumNumbers(1000*part, 1000)
	}
	for name, options := range map[string][]engine.Option{"serial": nil, "parallel": nil, "watch": {engine.Watch(ms(1))}} {
		for _, parallelism := range []int{1, 3} {
			var sum atomic.Int64
			env := local().SetParallelism(parallelism).RestoreFromSavepoint(filepath.Join(fixtures, name))
			addSumJob(env.ReadTextFile("input", options...), strconv.Atoi, &sum)
			job, err := env.ExecuteAsync("sum")
			must(t, err)
			eventually(t, name+" reaches the total", func() bool { return int(sum.Load()) >= total })
			job.Cancel()
			equal(t, int(sum.Load()), total)
			if job.Stats().Read > 2500 {
				t.Errorf("%s: read %d of 3000 lines, expected about half", name, job.Stats().Read)
			}
		}
	}
}
