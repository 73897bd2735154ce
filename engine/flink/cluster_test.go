package flink

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
)

// fake answers each route with its text, which fails the request if it lists errors.
func fake(t *testing.T, answers map[string]string) Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer, ok := answers[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		} else if strings.HasPrefix(answer, `{"errors"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	return Cluster{server.Listener.Addr().String()}
}

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); !strings.Contains(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCheck(t *testing.T) {
	slotTime = 0
	for overview, want := range map[string]string{
		`{"flink-version":"2.1.0","slots-total":4,"slots-available":3}`:  "<nil>",
		`{"flink-version":"2.2.0","slots-total":4,"slots-available":2}`:  "has 2 free of 4",
		`{"flink-version":"1.20.1","slots-total":4,"slots-available":4}`: "runs Flink 1.20.1, but Runnel needs 2.x",
		`{"hello":1}`:                     "it states no version",
		`<html>`:                          "is not the REST endpoint of a running Flink cluster",
		`{"errors":["Leader election."]}`: "Leader election.",
	} {
		expect(t, fake(t, map[string]string{"/overview": overview}).Check(t.Context(), 3), want)
	}
	expect(t, fake(t, map[string]string{
		"/overview":          `{"flink-version":"2.2.0"}`,
		"/jobmanager/config": `[{"key":"execution.target","value":"kubernetes-session"}]`,
	}).Check(t.Context(), 3), "<nil>")

	gone := httptest.NewServer(nil)
	gone.Close()
	expect(t, Cluster{gone.Listener.Addr().String()}.Check(t.Context(), 1), "cannot be reached")
}

func TestRefusedSubmissions(t *testing.T) {
	submit := func(executable string, answers map[string]string) error {
		_, err := fake(t, answers).Submit(t.Context(), &Graph{}, Program{Executable: executable})
		return err
	}
	expect(t, submit(os.Args[0], nil), "web.submit.enable")
	_, err := fake(t, nil).Submit(t.Context(), &Graph{Folder: "file:///data/count"}, Program{})
	expect(t, err, "cannot tell whether the job is running already")
	expect(t, submit("cluster.go", nil), "the worker: could not read Go build info")
	expect(t, submit(os.Args[0], map[string]string{
		"/jars/upload":    `{"filename":"/tmp/a.jar"}`,
		"/jars/a.jar/run": `{"errors":["a.RestHandlerException: No.\n\tat a.B\nCaused by: java.io.IOException: Disk full\n\tat c.D"]}`,
	}), "the cluster did not start the job: Disk full")
}

func TestOutcomes(t *testing.T) {
	follow := func(answers map[string]string) error {
		return (&Job{Cluster: fake(t, answers), ID: "1"}).Follow(t.Context(), Follower{State: func(string) {}})
	}
	expect(t, follow(nil), "no longer knows the job 1")
	expect(t, follow(map[string]string{"/jobs/1/status": `{"errors":["a.FlinkJobNotFoundException: Could not find Flink job (1)"]}`}), "no longer knows the job 1")
	for state, want := range map[string]string{"CANCELED": "cancelled", "FAILED": "two\nlines", "FINISHED": "in a form that Runnel cannot read"} {
		expect(t, follow(map[string]string{
			"/jobs/1/status":           `{"status":"` + state + `"}`,
			"/jobs/1/execution-result": `{"job-execution-result":{"failure-cause":{"stack-trace":"a.Exception: <runnel>two\nlines</runnel>"}}}`,
		}), want)
	}
}

func TestResultsComeOnceAcrossRestarts(t *testing.T) {
	var seen []string
	box := outbox{Follower: Follower{Restarts: true, Note: func(f Frame) { seen = append(seen, string(f.Payload())) }}}
	for _, step := range []struct {
		version      string
		checkpointed int64
		results      string
		want         string
	}{
		{"one", 0, "", ""}, {"one", 0, "a b c", ""}, {"one", 1, "lost", "a"},
		{"two", 2, "", "a b"}, {"two", 2, "c d", "a b"}, {"two", 4, "", "a b c d"},
	} {
		d := delivery{version: step.version, checkpointed: step.checkpointed}
		for result := range strings.FieldsSeq(step.results) {
			d.notes = append(d.notes, slices.Concat(make([]byte, 4), NewFrame(nil, Note, 0, Results), []byte(result)))
		}
		if err := box.accept(d, box.next); err != nil || strings.Join(seen, " ") != step.want {
			t.Fatalf("after %+v: %v, %v", step, seen, err)
		}
	}
}

func TestJavaObjects(t *testing.T) {
	request := (&outbox{version: "v", next: 7}).request()
	if found, err := parseJava(request); fmt.Sprint(found, err) != "{[v] [7] []} <nil>" {
		t.Error(found, err)
	}
	for n := range request {
		if _, err := parseJava(request[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
	_, err := parseJava([]byte("\xac\xed\x00\x05" + strings.Repeat("s", 1000)))
	expect(t, err, "nested more than")
	_, err = ReadFrame(strings.NewReader(string(binary.BigEndian.AppendUint32(nil, 3))), nil)
	expect(t, err, "cut short")
}
