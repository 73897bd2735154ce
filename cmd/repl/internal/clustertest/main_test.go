//go:build cluster

// Package clustertest runs the runnel program, and a compiled one, against the
// Flink cluster that .ci/flink starts.
package clustertest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-go/runnel/internal/expect"
)

const (
	root     = "../../../.."
	patience = 2 * time.Minute
)

var (
	address = "127.0.0.1:" + os.Getenv("REST_PORT")
	runnel  string // the program's path
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "program" {
		if err := programs[os.Args[2]](os.Args[3:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if os.Getenv("CLUSTER_DIR") == "" || os.Getenv("REST_PORT") == "" {
		log.Fatal("run these tests with .ci/flink")
	}
	runnel = filepath.Join(os.Getenv("CLUSTER_DIR"), "runnel")
	if output, err := exec.Command("go", "build", "-o", runnel, root+"/cmd/repl").CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
	m.Run()
}

var must, contains = expect.NoError, expect.Contains

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what)
		}
	}
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// rest calls the cluster, and decodes its answer.
func rest(t testing.TB, method, route, body string, answer any) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+address+route, strings.NewReader(body))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	text, err := io.ReadAll(response.Body)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode/100 != 2 {
		t.Fatalf("%s: %s", route, text)
	}
	must(t, json.Unmarshal(text, answer))
}

// A session is runnel with piped input, whose env is on the cluster.
type session struct {
	testing.TB
	process *exec.Cmd
	input   io.WriteCloser
	output  chan string // line by line

	mu     sync.Mutex
	stderr bytes.Buffer
}

func newSession(t testing.TB) *session {
	s := &session{TB: t, process: exec.Command(runnel, "--cluster="+address), output: make(chan string, 1<<16)}
	s.process.Dir, s.process.Stderr = t.TempDir(), s
	stdout, err := s.process.StdoutPipe()
	must(t, err)
	s.input, err = s.process.StdinPipe()
	must(t, err)
	must(t, s.process.Start())
	go func() {
		defer close(s.output)
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			s.output <- scanner.Text()
		}
	}()
	t.Cleanup(func() {
		if s.leave(); t.Failed() {
			t.Logf("the session's standard error:\n%s", s.errors())
		}
		cancelAll(t)
	})
	return s
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stderr.Write(p)
}

func (s *session) errors() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stderr.String()
}

// run types cells, and returns what has been printed by the time that they have run.
func (s *session) run(format string, args ...any) string {
	s.Helper()
	const end = "the cells have run"
	_, err := fmt.Fprintf(s.input, "%s\nfmt.Println(%q)\n", fmt.Sprintf(format, args...), end)
	must(s, err)
	var text strings.Builder
	for timeout := time.After(patience); ; {
		select {
		case line, open := <-s.output:
			if !open {
				s.Fatal("the session has ended")
			} else if line == end {
				return text.String()
			}
			text.WriteString(line + "\n")
		case <-timeout:
			must(s, s.process.Process.Kill())
			s.Fatalf("the cells are still running:\n%s\n%s", format, &text)
		}
	}
}

// fails runs cells that must report an error with the given parts.
func (s *session) fails(cells string, parts ...string) {
	s.Helper()
	before := len(s.errors())
	s.run("%s", cells)
	eventually(s, "an error", func() bool { return len(s.errors()) > before })
	s.run("fmt.Fprintln(os.Stderr, %q)", "so far")
	eventually(s, "the whole error", func() bool { return strings.HasSuffix(s.errors(), "so far\n") })
	contains(s, s.errors()[before:], parts...)
}

// until waits for a Go expression to become true in the session.
func (s *session) until(condition string, args ...any) {
	s.Helper()
	eventually(s, fmt.Sprintf(condition, args...), func() bool {
		if s.errors() != "" {
			s.FailNow()
		}
		return s.run(condition, args...) == "true\n"
	})
}

func (s *session) leave() {
	_ = s.input.Close()  // it may have been
	_ = s.process.Wait() // which fails if any cell did
}

type jobSummary struct{ JID, Name, State string }

func jobs(t testing.TB) []jobSummary {
	var all struct{ Jobs []jobSummary }
	rest(t, http.MethodGet, "/jobs/overview", "", &all)
	return all.Jobs
}

func running(t testing.TB) (found []jobSummary) {
	for _, job := range jobs(t) {
		if job.State != "FINISHED" && job.State != "CANCELED" && job.State != "FAILED" {
			found = append(found, job)
		}
	}
	return found
}

func cancelAll(t testing.TB) {
	for _, job := range running(t) {
		rest(t, http.MethodPatch, "/jobs/"+job.JID+"?mode=cancel", "", new(struct{}))
	}
	eventually(t, "the jobs to end", func() bool { return len(running(t)) == 0 })
}
