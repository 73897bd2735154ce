//go:build race

package eval

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

// The race is run in a second process, since it fails the test that has it.
func TestRaceDetectorSeesIntoCompiledCode(t *testing.T) {
	const asRacer = "RUNNEL_TEST_RACER"
	if os.Getenv(asRacer) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), asRacer+"=1", "GORACE=atexit_sleep_ms=0")
		output, _ := cmd.CombinedOutput()
		if _, earlier, _ := strings.Cut(string(output), "Previous write"); !strings.Contains(earlier, rt.CompiledFile) {
			t.Errorf("no race was reported in compiled code:\n%s", output)
		}
		return
	}
	s := newTestSession(t, Always)
	s.must("shared := new(int64)\nenv.FromSequence(1, 1).AddSink(func(n int64) { *shared = n })")
	shared, _ := s.Lookup("shared")
	var group sync.WaitGroup
	group.Go(func() {
		awaitUnseen(shared.(*int64))
		*shared.(*int64) = 2
	})
	s.must("env.Execute()")
	group.Wait()
}

// awaitUnseen orders two writes in a way that the detector does not know of.
//
//go:norace
func awaitUnseen(written *int64) {
	for *written == 0 {
		time.Sleep(time.Millisecond)
	}
}
