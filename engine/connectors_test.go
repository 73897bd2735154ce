package engine_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

func listen(t *testing.T) (net.Listener, int) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = server.Close() }) // the test may have closed it
	return server, server.Addr().(*net.TCPAddr).Port
}

func TestSocketsReconnectAndWrite(t *testing.T) {
	in, inPort := listen(t)
	out, outPort := listen(t)
	env := local()
	env.SocketTextStream("127.0.0.1", inPort, engine.Delimiter("<>"), engine.Reconnect(1, ms(1))).WriteToSocket("127.0.0.1", outPort)
	job, err := env.ExecuteAsync()
	must(t, err)
	for _, text := range []string{"a<>b<c", "d<>", ""} {
		conn, err := in.Accept()
		must(t, err)
		fmt.Fprint(conn, text)
		must(t, conn.Close())
	}
	conn, err := out.Accept()
	must(t, err)
	text, err := io.ReadAll(conn)
	must(t, err)
	must(t, conn.Close())
	equal(t, string(text), "a\nb<c\nd\n")
	_, err = job.JobExecutionResult()
	must(t, err)
}

type outputFormat struct{ report func(string) }

func (f outputFormat) WriteRecord(s string) { f.report(s) }
func (f outputFormat) Close()               { f.report("closed") }

func TestWriteUsingOutputFormat(t *testing.T) {
	env, calls := local(), []string{}
	env.FromData("a", "b").WriteUsingOutputFormat(outputFormat{func(s string) { calls = append(calls, s) }})
	_, err := env.Execute()
	must(t, err)
	equal(t, calls, []string{"a", "b", "closed"})
}

func TestReplayPacesAndCanBeCancelled(t *testing.T) {
	timed := local().FromData(int64(0), int64(5000), int64(1000), int64(1e12)).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps(0))
	start := time.Now()
	results, next := live(t, timed.Replay(100))
	equal(t, []any{next(), next(), next()}, []any{int64(0), int64(5000), int64(1000)})
	if took := time.Since(start); took < ms(50) {
		t.Errorf("five seconds at speed 100 took only %v", took)
	}
	results.Cancel()
	<-results.Job().Done()
	failsWith(t, local().FromData(1).Replay(1).Err(), "no timestamps")
}

func TestSourcesMayEmitFromManyGoroutines(t *testing.T) {
	got := collect[event](t, local().AddSource(func(emit func(event)) {
		var all sync.WaitGroup
		for g := range int64(4) {
			all.Go(func() {
				for i := range int64(5000) {
					emit(event{Value: 4*i + g})
				}
			})
		}
		all.Wait()
	}))
	slices.SortFunc(got, func(a, b event) int { return int(a.Value - b.Value) })
	equal(t, len(got), 20_000)
	for i, e := range got {
		equal(t, e.Value, int64(i))
	}
}

func BenchmarkFeeds(b *testing.B) {
	for name, stream := range map[string]func(env *engine.Environment, n int) *engine.DataStream{
		"emit int": func(env *engine.Environment, n int) *engine.DataStream {
			return env.AddSource(func(emit func(int)) {
				for i := range n {
					emit(i)
				}
			})
		},
		"emit struct": func(env *engine.Environment, n int) *engine.DataStream {
			return env.AddSource(func(emit func(event)) {
				for range n {
					emit(event{})
				}
			}).Map(engine.MapFunc(func(event) int { return 0 }))
		},
		"channel": func(env *engine.Environment, n int) *engine.DataStream {
			c := make(chan int, 1024)
			go func() {
				defer close(c)
				for i := range n {
					c <- i
				}
			}()
			return env.FromCollection(c)
		},
	} {
		b.Run(name, func(b *testing.B) {
			env := local()
			stream(env, b.N).AddSink(engine.SinkFunc(func(int) {}))
			_, err := env.Execute()
			must(b, err)
		})
	}
}

func TestBurstsFromALiveSourceArriveWhole(t *testing.T) {
	input := make(chan int, 5000)
	results, next := live(t, local().FromCollection(input))
	defer results.Cancel()
	sent := 0
	for _, burst := range slices.Repeat([]int{5000, 40, 1, 1500, 33}, 5) {
		for i := range burst {
			input <- sent + i
		}
		for range burst { // nothing follows that could push the last ones out
			equal(t, next(), any(sent))
			sent++
		}
	}
}
