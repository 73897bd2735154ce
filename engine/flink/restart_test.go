package flink

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const javaHeader = "\xac\xed\x00\x05"

func appendJavaString(data []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(text))), text...)
}

func appendJavaArray(data, content []byte) []byte {
	data = append(data, "ur\x00\x02[B12345678\x02\x00\x00xp"...)
	return append(binary.BigEndian.AppendUint32(data, uint32(len(content))), content...)
}

func newDelivery(version string, checkpointed int64, results ...string) delivery {
	d := delivery{version: version, checkpointed: checkpointed}
	for _, result := range results {
		d.notes = append(d.notes, slices.Concat(make([]byte, 4), NewFrame(nil, Note, 0, Results), []byte(result)))
	}
	return d
}

// encodeResponse returns an object with the values of a CollectCoordinationResponse.
func encodeResponse(d delivery) []byte {
	data := []byte(javaHeader + "sr\x00\x01R12345678\x03\x00\x02J\x00\x01aL\x00\x01bt\x00\x01Sxp")
	data = binary.BigEndian.AppendUint64(data, uint64(d.checkpointed))
	data = appendJavaString(append(data, tagString), d.version)
	for _, note := range d.notes {
		data = appendJavaArray(data, note)
	}
	return append(data, tagEnd)
}

// encodeAccumulator returns the accumulator of a collect sink whose first unfetched note has number 0.
func encodeAccumulator(d delivery) []byte {
	data := append(append(make([]byte, 12), byte(len(d.version)+1)), d.version...)
	data = binary.BigEndian.AppendUint64(data, uint64(d.checkpointed))
	data = binary.BigEndian.AppendUint32(data, uint32(len(d.notes)))
	for _, note := range d.notes {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(note))), note...)
	}
	return appendJavaArray([]byte(javaHeader), data)
}

func TestRestartNeverRepeatsResults(t *testing.T) {
	started, fetched := newDelivery("one", 0), newDelivery("one", 0, "a", "b")
	restarted, rerun := newDelivery("two", 0), newDelivery("two", 0, "a", "b", "c")
	for name, test := range map[string]struct {
		follower        Follower
		responses       []delivery // then the job finishes with rerun in its accumulator
		expectedResults string
		expectedError   error
		expectedCancel  bool
	}{
		"no restart":                {Follower{FailOnRestart: true}, []delivery{restarted}, "abc", nil, false},
		"failover":                  {Follower{FailOnRestart: true}, []delivery{started, fetched, newDelivery("", -1), restarted}, "ab", errRestarted, true},
		"failover before results":   {Follower{FailOnRestart: true}, []delivery{started, restarted}, "", errRestarted, true},
		"rerun ends between polls":  {Follower{FailOnRestart: true}, []delivery{started, fetched}, "ab", errRestarted, false},
		"strategy, after results":   {Follower{}, []delivery{started, fetched, restarted}, "ab", errResultsRepeated, true},
		"strategy, before results":  {Follower{}, []delivery{started, restarted}, "abc", nil, false},
		"before first checkpoint":   {Follower{Restarts: true}, []delivery{started, fetched, restarted}, "abc", nil, false},
		"latest checkpoint is lost": {Follower{Restarts: true}, []delivery{started, fetched, newDelivery("one", 1), restarted}, "a", errResultsRepeated, true},
	} {
		t.Run(name, func(t *testing.T) {
			var requestCount atomic.Int64
			var isCanceled atomic.Bool
			mux := http.NewServeMux()
			mux.HandleFunc("/jobs/1/coordinators/1", func(w http.ResponseWriter, _ *http.Request) {
				index := int(requestCount.Add(1)) - 1
				if index >= len(test.responses) {
					w.WriteHeader(http.StatusBadRequest)
					return
				}
				_ = json.NewEncoder(w).Encode(coordination{Response: encodeResponse(test.responses[index])})
			})
			mux.HandleFunc("/jobs/1/status", func(w http.ResponseWriter, _ *http.Request) {
				status := "RUNNING"
				if int(requestCount.Load()) > len(test.responses) {
					status = "FINISHED"
				}
				fmt.Fprintf(w, `{"status":%q}`, status)
			})
			mux.HandleFunc("/jobs/1/execution-result", func(w http.ResponseWriter, _ *http.Request) {
				accumulator, _ := json.Marshal(encodeAccumulator(rerun))
				fmt.Fprintf(w, `{"job-execution-result":{"accumulator-results":{"outbox":%s}}}`, accumulator)
			})
			mux.HandleFunc("PATCH /jobs/1", func(http.ResponseWriter, *http.Request) { isCanceled.Store(true) })
			server := httptest.NewServer(mux)
			defer server.Close()

			var results strings.Builder
			test.follower.State, test.follower.Note = func(string) {}, func(f Frame) { results.Write(f.Payload()) }
			err := (&Job{Cluster: Cluster{server.Listener.Addr().String()}, ID: "1"}).Follow(t.Context(), test.follower)
			if !errors.Is(err, test.expectedError) || results.String() != test.expectedResults || isCanceled.Load() != test.expectedCancel {
				t.Errorf("got %q, %v, canceled %t; expected %q, %v, canceled %t",
					&results, err, isCanceled.Load(), test.expectedResults, test.expectedError, test.expectedCancel)
			}
		})
	}
}

func TestStopIsRetriedAfterPartialFinish(t *testing.T) {
	const trace = "a.CheckpointException: Checkpoint was declined (task is closing)\n\tat a.B\n" +
		"Caused by: a.PartialFinishingNotSupportedByStateException: The vertex Source: Runnel (id = 1) has used UnionListState, " +
		"but part of its tasks has called operators' finish method.\n\tat c.D"
	var stopCount atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/jobs/1/status", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"RUNNING"}`) })
	mux.HandleFunc("/jobs/1/stop", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"request-id":"%d"}`, stopCount.Add(1)) })
	mux.HandleFunc("/jobs/1/savepoints/1", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"operation":{"failure-cause":{"stack-trace":%q}}}`, trace)
	})
	mux.HandleFunc("/jobs/1/savepoints/2", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"operation":{"location":"file:/saved"}}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	path, err := (&Job{Cluster: Cluster{server.Listener.Addr().String()}, ID: "1"}).Savepoint(t.Context(), "", true)
	if path != "file:/saved" || err != nil {
		t.Errorf("got %q, %v; expected the second savepoint", path, err)
	}
}
