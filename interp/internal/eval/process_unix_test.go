//go:build unix

package eval

import (
	"context"
	"errors"
	"io"
	"testing"
)

// declareHolder declares newHolder, which returns a command with a child process, and
// a pipe that gives one byte when they have started and ends when both have ended.
const declareHolder = `
func newHolder(ctx context.Context) (*exec.Cmd, func(), io.Reader) {
	reader, writer, _ := os.Pipe()
	reader.SetReadDeadline(time.Now().Add(time.Minute))
	cmd := exec.CommandContext(ctx, "sh", "-c", "sleep 600 & echo; wait")
	cmd.Stdout = writer
	return cmd, func() { writer.Close() }, reader
}`

func expectEndOfOutput(t *testing.T, s *testSession, output io.Reader) {
	t.Helper()
	s.must("closeWriter()")
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a process still holds the pipe: %v", err)
	}
}

func TestInterruptStopsOnlyTheCellsProcesses(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(declareHolder)
	s.must("server := exec.Command(`cat`)\nrequests, _ := server.StdinPipe()\nreplies, _ := server.StdoutPipe()\nserver.Start()")
	for _, wait := range []string{"cmd.Run()", "cmd.Start(); cmd.Wait()", "cmd.Start(); time.Sleep(time.Hour)"} {
		output := s.must("cmd, closeWriter, output := newHolder(context.Background())\noutput")[0].(io.Reader)
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			_, _ = output.Read(make([]byte, 1)) // expectEndOfOutput reports an error
			interrupt()
		}()
		if _, err := s.tryUntil(ctx, wait); !errors.Is(err, ErrInterrupted) {
			t.Fatalf("%s: error %v, expected an interrupt", wait, err)
		}
		expectEndOfOutput(t, s, output)
	}
	s.expectValue("fmt.Fprint(requests, `alive`)\nrequests.Close()\nreply, _ := io.ReadAll(replies)\nfmt.Sprint(string(reply), server.Wait())", "alive<nil>")
}

func TestCancelStopsAJobsProcesses(t *testing.T) {
	s := newTestSession(t, Never)
	s.must(declareHolder)
	output := s.must(`
		env, started := engine.CreateLocalEnvironment(), make(chan func())
		outputs := make(chan io.Reader, 1)
		env.FromData(1).AddSink(func(ctx engine.Context, _ int) error {
			cmd, closeWriter, output := newHolder(ctx)
			outputs <- output
			started <- closeWriter
			return cmd.Run()
		})
		job, _ := env.ExecuteAsync()
		closeWriter, output := <-started, <-outputs
		output.Read(make([]byte, 1))
		job.Cancel()
		output`)[0].(io.Reader)
	expectEndOfOutput(t, s, output)
}

func TestCommandOutput(t *testing.T) {
	s := newTestSession(t, Never)
	s.expectValue(`
		out, err := exec.Command("sh", "-c", "printf a; printf b >&2; exit 3").Output()
		all, _ := exec.Command("sh", "-c", "printf a; printf b >&2").CombinedOutput()
		fmt.Sprintf("%s %s %v %s", out, err.(*exec.ExitError).Stderr, err, all)`, "a b exit status 3 ab")
}
