package engine_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/runnel-go/runnel/engine"
)

func TestCancelEndsHTTPRequest(t *testing.T) {
	received, requestErr := make(chan struct{}), make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(received)
		<-r.Context().Done()
	}))
	defer server.Close()
	env := engine.CreateLocalEnvironment()
	env.FromData(server.URL).AddSink(func(ctx engine.Context, url string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err == nil {
			_, err = server.Client().Do(request)
		}
		requestErr <- errors.Join(err, ctx.Err())
		return err
	})
	job, err := env.ExecuteAsync()
	if err != nil {
		t.Fatal(err)
	}
	<-received
	job.Cancel()
	if err := <-requestErr; !errors.Is(err, context.Canceled) || job.Status() != engine.JobCanceled {
		t.Errorf("request error %v and status %v, expected both to be cancelled", err, job.Status())
	}
}

// A contextSink reports the error of the context that each cleanup method receives.
type contextSink struct {
	invoked chan struct{}
	errs    chan error
}

func (s contextSink) Invoke(int) {
	close(s.invoked)
}

func (s contextSink) PrepareCommit(ctx engine.Context) int {
	s.errs <- ctx.Err()
	return 0
}

func (s contextSink) Commit(ctx engine.Context, _ int) { s.errs <- ctx.Err() }
func (s contextSink) Close(ctx engine.Context)         { s.errs <- ctx.Err() }

func TestCleanupContextOutlivesCancel(t *testing.T) {
	sink, records := contextSink{make(chan struct{}), make(chan error, 3)}, make(chan int, 1)
	records <- 1
	env := engine.CreateLocalEnvironment()
	env.FromCollection(records).AddSink(sink)
	job, err := env.ExecuteAsync()
	if err != nil {
		t.Fatal(err)
	}
	<-sink.invoked
	job.Cancel()
	for _, method := range []string{"PrepareCommit", "Commit", "Close"} {
		if err := <-sink.errs; err != nil {
			t.Errorf("%s: the context has error %v, expected none", method, err)
		}
	}
}
