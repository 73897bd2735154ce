package remote_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/remote"
	"github.com/runnel-go/runnel/internal/expect"
)

func printZonedTimes(env *engine.Environment) error {
	type row struct{ Time time.Time }
	for _, name := range []string{"Client/Only", "Local"} {
		env.ReadCSV("times.csv", row{}, engine.TimeZone(name)).AddSink(func(r row) {
			fmt.Println(name, r.Time.UTC().Format(time.DateTime), r.Time.Local().Format("15:04 MST"))
		})
	}
	_, err := env.Execute()
	return err
}

// The workers of the fake cluster inherit neither TZ nor ZONEINFO.
func TestWorkersUseClientTimeZones(t *testing.T) {
	directory := t.TempDir()
	berlin, err := time.LoadLocation("Europe/Berlin")
	expect.NoError(t, err)
	expect.NoError(t, os.Mkdir(filepath.Join(directory, "Client"), 0o700))
	expect.NoError(t, os.WriteFile(filepath.Join(directory, "Client", "Only"), remote.EncodeZone(berlin), 0o600))
	expect.NoError(t, os.WriteFile(filepath.Join(directory, "times.csv"), []byte("Time\n2026-01-15 12:00:00\n2026-07-15 12:00:00\n"), 0o600))
	executable, err := os.Executable()
	expect.NoError(t, err)
	program := exec.Command(executable, "time zones")
	program.Dir = directory
	program.Env = append(os.Environ(), "RUNNEL_CLUSTER="+newFakeCluster(t), "TZ=America/Chicago", "ZONEINFO="+directory)
	output, err := program.CombinedOutput()
	expect.Contains(t, string(output),
		"Client/Only 2026-01-15 11:00:00 05:00 CST\n", "Client/Only 2026-07-15 10:00:00 05:00 CDT\n",
		"Local 2026-01-15 18:00:00 12:00 CST\n", "Local 2026-07-15 17:00:00 12:00 CDT\n")
	expect.NoError(t, err)
}

func TestDifferentCollectionFailsJob(t *testing.T) {
	program := exec.Command(os.Args[0], "different collection")
	program.Env = append(os.Environ(), "RUNNEL_CLUSTER="+newFakeCluster(t))
	output, err := program.CombinedOutput()
	expect.Contains(t, fmt.Sprint(string(output), err), "FromData: remote_test.go:", "the records differ between the client", "exit status 1")
}
