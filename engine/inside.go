package engine

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/record"
)

func init() {
	inside.Job = func(client host.Job) (*job.Job, error) { return client.(*JobClient).local() }
	inside.ErrRead = func(client host.Job) *atomic.Bool { return client.(*JobClient).job.ErrRead }
	inside.HasUnreadResults = func(client host.Job) bool {
		hasConsumer := client.(*JobClient).hasConsumer
		return hasConsumer != nil && !hasConsumer.Load()
	}
	inside.Stream = func(stream any) (inside.Pipeline, error) {
		s, _ := stream.(Stream)
		return unwrap(s).pipeline()
	}
	inside.Recording = func(recording any) *record.Recording { return recording.(*Recording).recorded }
}

var errNotLocal = errors.New("the job runs on a cluster, and only a job in this process can be looked into; run the stream in a local environment, or step through it")

// local returns the job's runtime. All inspection goes through it.
func (j *JobClient) local() (*job.Job, error) {
	switch {
	case !j.job.Local():
		return nil, errNotLocal
	case !j.job.WasBuilt():
		return nil, errors.Join(errors.New("the job never started"), j.job.Err())
	}
	return j.job, nil
}

func (s *DataStream) pipeline() (inside.Pipeline, error) {
	if s == nil || s.env == nil {
		return inside.Pipeline{}, errors.New("the stream is nil")
	}
	s.env.mu.Lock()
	defer s.env.mu.Unlock()
	p := inside.Pipeline{Edges: slices.Clone(s.edges), Config: s.env.config}
	for _, sink := range s.env.sinks {
		if sink.err == nil {
			p.Sinks = append(p.Sinks, sink.node)
		}
	}
	return p, s.err
}
