package memorytest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/interp"
)

const (
	declareData = "data := make([]int64, 2<<20); data[1] = 7"
	dataBytes   = 16 * mebibyte
)

func TestUnreachableValuesAreFreed(t *testing.T) {
	for name, cells := range map[string][]string{
		"shadowed variable": {declareData},
		"function":          {declareData, "func get() int64 { return data[1] }", "get()", "get := 0"},
		"closure":           {declareData, "get := func() int64 { return data[1] }", "get()", "get := 0"},
		"generics": {declareData, `func even[T any](n int) bool { return n == int(data[0]) || odd[T](n-1) }
			func odd[T any](n int) bool { return n != 0 && even[T](n-1) }`, "even[int](2)", "even, odd := 0, 0"},
		"hot loop":      {declareData, "for i := range 5000 { data[i] = 1 }"},
		"stream":        {declareData, "s := env.FromCollection(data).Map(func(n int64) int64 { return n + data[1] })", "s := 0"},
		"source of job": {declareData, "env.FromCollection(data).Filter(func(int64) bool { return true }).ElementType()", "env.FromCollection(data[:9]).Print(); job, _ := env.ExecuteAsync(); <-job.Done()"},
		"job's table":   {declareData, "r := env.FromSequence(1, 3).Map(func(n int64) int64 { return data[n] }).CollectAsync(); r"},
		"collected":     {"var data []int64; env.FromSequence(1, 2<<20).Collect(&data)"},
		"failed job":    {declareData, "env.FromSequence(1, 3).AddSink(func(n int64) { panic(data[n]) }); _, _ = env.ExecuteAsync(); time.Sleep(time.Millisecond)", ":why"},
		"rich function": {declareData, "type Sink struct{ rows []int64 }\nfunc (s *Sink) Invoke(int64) {}", "env.FromSequence(1, 3).AddSink(&Sink{data}); env.Execute()"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, interp.CompileNever)
			baseline := measureLiveHeap()
			s.mustRun(cells...)
			s.mustRun("data := 0")
			for _, job := range s.Jobs() {
				<-job.Done()
			}
			s.expectGrowthBelow(baseline, dataBytes/2)
		})
	}
}

func TestVariableOfFailedCellIsFreed(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	baseline := measureLiveHeap()
	s.mustRun(declareData)
	_, err := s.run(`data := 1; panic("late")`)
	if err == nil {
		t.Fatal("expected the cell to fail")
	}
	s.expectGrowthBelow(baseline, dataBytes/2)
}

func TestShadowedVariableServesItsUsers(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	s.mustRun("data := []int64{1, 7}", "func helper() int64 { return data[1] }", `
		func named() int64 { return helper() }
		func generic[T int | int64]() T { return T(data[1] + helper()) }
		type Box[T any] struct{}
		func (Box[T]) Get() int64 { return data[1] }
		closure, pointer := func() int64 { return data[1] }, &data
		stream := env.FromSequence(1, 1).Map(func(n int64) int64 { return data[n] })`,
		`data, helper := "shadowed", 0`)
	measureLiveHeap()
	s.expectOutput("fmt.Println(named(), generic[int](), Box[bool]{}.Get(), closure(), (*pointer)[1]); stream.Print(); _, _ = env.Execute()", `^7 14 7 7 7\n7\n$`)
}

func TestCompiledFunctionKeepsOnlyItsOwnVariables(t *testing.T) {
	s := newSession(t, interp.CompileAlways)
	baseline := measureLiveHeap()
	s.mustRun(declareData, "offsets := []int64{100}", "func kept(n int64) int64 { defer func() { offsets[0]++ }(); return n + offsets[0] }",
		"env.FromSequence(1, 1).Map(func(n int64) int64 { return data[n] }).Map(kept).Print(); _, _ = env.Execute()")
	s.skipUnlessCompiled()
	s.mustRun("data, offsets := 0, 0")
	s.expectGrowthBelow(baseline, dataBytes/2)
	s.expectOutput("kept(1)", `^102\n$`)
}

func TestEvictedInterpreterIsMadeAgain(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	baseline := measureLiveHeap()
	for i := range 300 {
		s.mustRun(fmt.Sprintf("func f%d() int { return %[1]d }\n_ = f%[1]d()", i))
	}
	s.expectGrowthBelow(baseline, 12*mebibyte)
	s.expectOutput("f1() + f299()", `^300\n$`)
}

func TestResetFreesEverything(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	baseline := measureLiveHeap()
	s.mustRun(declareData, `
		type T struct{}
		func (T) String() string { return fmt.Sprint(data[1]) }
		var blocked sync.WaitGroup
		blocked.Add(1)
		go func() { blocked.Wait(); data[0]++ }()
		env.FromCollection(make(chan int)).Map(func(n int) int64 { return data[n] }).Print()
		job, _ := env.ExecuteAsync()`)
	kept := s.Jobs()
	s.mustRun(":reset")
	s.expectGrowthBelow(baseline, dataBytes/2)
	if !kept[0].Cancelled() {
		t.Error("expected the job to be cancelled")
	}
}

func TestExportUsesShadowedVariables(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	s.mustRun("limit := 1000 + rand.Int64N(1)", "large := make([]int64, 1<<18); large[3] = rand.Int64N(1) + 5",
		"stream := env.FromCollection(large)", "env.FromSequence(1, limit).AddSink(func(int64) {}); env.Execute()", "limit, large := 0, 0")
	measureLiveHeap()
	jobDirectory := filepath.Join(t.TempDir(), "job")
	s.mustRun(":export "+jobDirectory, "1", ":export "+filepath.Join(t.TempDir(), "stream")+" stream")
	source, err := os.ReadFile(filepath.Join(jobDirectory, "main.go"))
	if err != nil {
		t.Fatal(err)
	}
	expectMatch(t, string(source), `int64\(1000\)`)
}

func TestEndedJobsKeepBoundedState(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	baseline := measureLiveHeap()
	s.mustRun("env.FromSequence(1, 2000).KeyBy(0).Sum(0).CollectAsync()", `
		var clients []*engine.JobClient
		for range 2 {
			env.FromSequence(1, 300_000).KeyBy(0).Sum(0).AddSink(func(int64) {})
			client, _ := env.ExecuteAsync()
			<-client.Done()
			clients = append(clients, client)
		}`)
	s.expectGrowthBelow(baseline, 4*mebibyte)

	small := s.mustRun(":state 1 1999")
	expectMatch(t, small, `2,000 keys`, `1999 +.? *1999`)
	if strings.Contains(small, "released") {
		t.Errorf("expected the whole state of a small job:\n%s", small)
	}
	s.expectOutput(":show 1", `\b999\b`)
	s.expectOutput(":state clients[0]", `300,000 keys.*released`, `freed to save memory`)
	s.expectOutput(":state 2 299999", `released`)
	s.expectOutput(":plan 2", `out 300,000`, `holds 300,000 keys`)
	s.expectOutput(":peek 2 Sum", `\b3\b`)
	s.expectOutput(":why 2", `Nothing is wrong`)
	s.expectOutput(":jobs", `state size`, `(?m)^\W*2 .* \d\d MiB`)
}

func TestLargeRecordsOfEndedJobsAreReleased(t *testing.T) {
	s := newSession(t, interp.CompileNever)
	baseline := measureLiveHeap()
	large := "env.FromSequence(1, 3).Map(func(int64) []byte { return make([]byte, 6<<20) })"
	s.mustRun(large+".Filter(func([]byte) bool { return false }).CollectAsync()",
		"type Row struct{ data []byte }\nfunc (Row) String() string { return \"row\" }",
		"env.FromSequence(1, 6).Map(func(int64) Row { return Row{make([]byte, 6<<20)} }).CollectAsync()",
		"env.FromData(1).CollectAsync()")
	s.expectGrowthBelow(baseline, 4*mebibyte)
	s.expectOutput(":why 1", `passed none of its 3 records; the first was \(released\)`)
	s.expectOutput(":show 2", `rows of this job were released`)
}
