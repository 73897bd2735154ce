package job

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/host"
)

// plainRunner runs the functions of an ordinary Go program.
type plainRunner struct{}

// graceTime is how long stopped user code gets to return before it is abandoned.
const graceTime = 80 * time.Millisecond

func (plainRunner) Bind(host.Func, host.Shape) host.Loop { return nil }
func (plainRunner) Started(host.Job)                     {}
func (plainRunner) Block(wait func())                    { wait() }
func (plainRunner) Stdout() io.Writer                    { return os.Stdout }
func (plainRunner) Stderr() io.Writer                    { return os.Stderr }
func (plainRunner) Mode() string                         { return "" }
func (plainRunner) Close()                               {}

func (plainRunner) Run(ctx context.Context, body func()) error {
	ended := make(chan error, 1)
	go func() {
		defer func() {
			switch p := recover().(type) {
			case nil:
				ended <- nil
			case error:
				ended <- fmt.Errorf("panic at %s: %w", UserSite(), p)
			default:
				ended <- fmt.Errorf("panic at %s: %v", UserSite(), p)
			}
		}()
		body()
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	select {
	case <-ended:
	case <-time.After(graceTime):
	}
	return ctx.Err()
}

// UserSite returns the file and line of the innermost caller that is neither
// the engine nor Go's runtime.
func UserSite() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		f, more := frames.Next()
		skip := false
		for _, prefix := range []string{host.EnginePath + ".", host.EnginePath + "/", "runtime.", "reflect.", "internal/"} {
			skip = skip || strings.HasPrefix(f.Function, prefix)
		}
		if !skip || strings.HasSuffix(f.File, "_test.go") || !more {
			return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line)
		}
	}
}

func prefixed(prefix string, err error) error {
	if prefix == "" || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", prefix, err)
}
