package remote_test

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

// Given the name of one of these, the test binary is that program, and so its own worker.
var programs = map[string]func(env *engine.Environment) error{
	"results": func(env *engine.Environment) error {
		var first []int64
		if err := env.FromSequence(1, 3).Collect(&first); err != nil {
			return err
		}
		results := env.SetParallelism(2).FromSequence(1, 9000).Map(func(ctx engine.Context, n int64) [2]int64 {
			ctx.LongCounter("sum").Add(n)
			return [2]int64{n % int64(len(first)), 1}
		}).KeyBy(0).Sum(1).CollectAsync()
		rows := map[int32]string{}
		err := results.Watch(func(b engine.ResultBatch) {
			for i, row := range b.Rows() {
				rows[row] = fmt.Sprint(b.Values().Index(i))
			}
		})
		<-results.Job().Done()
		fmt.Println(slices.Sorted(maps.Values(rows)), results.Job().Accumulators(), results.Job().Stats().Read)
		return errors.Join(err, results.Err())
	},
	"rescale": func(env *engine.Environment) error {
		sums := env.FromSequence(1, 1000).KeyBy(func(n int64) int64 { return n % 4 }).FullWindowPartition().Reduce(func(a, b int64) int64 { return a + b })
		sums.AddSink(func(sum int64) { fmt.Println(sum) })
		job, err := env.SetParallelism(2).ExecuteAsync("saved")
		if err != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond) // in which a worker's replay of the job must not end
		path, err := job.StopWithSavepoint("savepoints")
		if err != nil {
			return err
		}
		fmt.Println("stopped at", path)
		var all []int64
		env.SetParallelism(3).RestoreFromSavepoint(path)
		err = sums.Collect(&all)
		fmt.Println(slices.Sorted(slices.Values(all)))
		return err
	},
	"no folder": func(env *engine.Environment) error {
		if own := os.Getenv("CLIENTS_OWN"); own != "" { // workers are not told
			if err := errors.Join(os.Chdir(own), os.Remove(own)); err != nil {
				return err
			}
		}
		env.FromData(1).SinkTo(engine.FileSink("out"))
		_, err := env.Execute()
		return err
	},
	"different collection": func(env *engine.Environment) error {
		return env.FromData(os.Getpid()).Collect(new([]int))
	},
	"time zones": printZonedTimes,
	"panic": func(env *engine.Environment) error {
		env.FromData(2, 0).Map(func(n int) int { return 4 / n }).Print("quotient")
		_, err := env.Execute()
		return err
	},
}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || programs[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := programs[os.Args[1]](engine.GetExecutionEnvironment()); err != nil {
		log.Fatal(err)
	}
}

func TestProgramsOnAFakeCluster(t *testing.T) {
	for name, want := range map[string][]string{
		"results":   {"[[0 3000] [1 3000] [2 3000]] map[sum:40504500] 9000\n"},
		"rescale":   {"stopped at file:/saved\n[124750 125000 125250 125500]\n"},
		"no folder": {"SinkTo: remote_test.go:", "for relative paths to start from"},
		"panic":     {"quotient> 2\n", "Map: remote_test.go:", "record 0: panic at remote_test.go:", "divide by zero"},
	} {
		t.Run(name, func(t *testing.T) {
			program := exec.Command(os.Args[0], name)
			program.Env = append(os.Environ(), "RUNNEL_CLUSTER="+newFakeCluster(t), "CLIENTS_OWN="+t.TempDir())
			output, err := program.CombinedOutput()
			for _, part := range want {
				if !strings.Contains(string(output), part) || (err != nil) != (name == "panic" || name == "no folder") {
					t.Fatalf("%v: %q is missing from:\n%s", err, part, output)
				}
			}
		})
	}
}

func TestBadAddresses(t *testing.T) {
	t.Setenv("RUNNEL_CLUSTER", "http://localhost:8081/")
	for want, env := range map[string]*engine.Environment{
		`RUNNEL_CLUSTER: "http://localhost:8081/" is not the address of a cluster`: engine.GetExecutionEnvironment(),
		`"localhost:0" is not the address of a cluster`:                            engine.CreateRemoteEnvironment("localhost", 0),
	} {
		if err := env.FromData(1).Collect(new([]int)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
