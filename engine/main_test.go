package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/internal/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type event struct {
	Key         string
	Time, Value int64
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func local() *engine.Environment { return engine.CreateLocalEnvironment() }

var must, failsWith, eventually = expect.NoError, expect.Error, expect.Eventually

func equal[T any](t testing.TB, got, want T) { t.Helper(); expect.Equal(t, got, want) }

func collect[T any](t testing.TB, s *engine.DataStream) []T {
	t.Helper()
	var records []T
	must(t, s.Collect(&records))
	return records
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// captured returns what run writes to a standard stream.
func captured(t testing.TB, stream **os.File, run func()) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	original := *stream
	*stream = file
	defer func() { *stream = original }()
	run()
	must(t, file.Close())
	text, err := os.ReadFile(file.Name())
	must(t, err)
	return string(text)
}
