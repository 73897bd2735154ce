package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/runnel-go/runnel/engine/host"
	"github.com/runnel-go/runnel/engine/internal/checkpoint"
)

// A Recovery says how a job survives failures. The zero Recovery does nothing about them.
type Recovery struct {
	Name               string // of the job's folder in CheckpointDir; may be empty
	CheckpointDir      string
	CheckpointInterval time.Duration
	Restart            Restart

	Savepoint             string // to start from
	AllowNonRestoredState bool

	Variables []host.Variable // to save, beyond those that the host finds
}

// A Restart says when a failed job runs again.
type Restart struct {
	// Limit is how many restarts there may be: within Period, or ever if that is 0.
	Limit  int
	Period time.Duration
	// The delay doubles from Delay up to MaxDelay, for as long as no checkpoint completes.
	Delay, MaxDelay time.Duration
}

// A restarter applies a [Restart] to one job.
type restarter struct {
	Restart
	failures []time.Time
	last     time.Duration
}

func (r *restarter) next(now time.Time, progressed bool) (delay time.Duration, ok bool) {
	for r.Period > 0 && len(r.failures) > 0 && now.Sub(r.failures[0]) > r.Period {
		r.failures = r.failures[1:]
	}
	if len(r.failures) >= r.Limit {
		return 0, false
	}
	if r.failures = append(r.failures, now); progressed {
		r.last = 0
	}
	r.last = max(r.Delay, min(2*r.last, r.MaxDelay))
	return r.last, true
}

func (j *Job) openStore() (err error) {
	if j.savepoint = j.Config.Savepoint; j.Config.CheckpointDir != "" {
		j.store, err = checkpoint.Open(j.Config.CheckpointDir, j.Config.Name)
	}
	if j.store != nil {
		j.lineage = j.store.Dir + " " + j.store.ID
	} else if j.savepoint != "" || j.Config.Restart.Limit > 0 {
		j.lineage = rand.Text()
	}
	return err
}

func (j *Job) checkpointed() bool { return j.Config.CheckpointDir != "" }

// nameForSinks is the same in all runs that continue each other.
func (j *Job) nameForSinks(s *step) string {
	if j.lineage == "" {
		return ""
	}
	return j.lineage + " " + s.OriginalID
}

// findStart chooses the snapshot to start from, if any. A savepoint prevails
// over the latest checkpoint, unless that was taken by a job started from it.
func (a *attempt) findStart() (err error) {
	var path string
	if a.store != nil {
		if a.latest, path, err = a.store.Latest(); err != nil {
			return err
		}
	}
	if a.savepoint != "" && (a.restarts.Load() == 0 || a.store == nil || a.checkpoints.Load() == 0) {
		snapshot, err := checkpoint.Read(a.savepoint)
		if err != nil {
			return fmt.Errorf("cannot start from the savepoint: %w", err)
		}
		context.AfterFunc(a.shared.Context, snapshot.Close)
		a.from, a.origin, a.latest = &restore{snapshot, a.savepoint, true}, snapshot.Token, max(a.latest, snapshot.ID)
	}
	if path != "" {
		snapshot, err := checkpoint.Read(path)
		if err != nil {
			return fmt.Errorf("cannot resume: %w; to start afresh, delete it or give the job another name", err)
		}
		if a.from == nil || snapshot.Origin == a.origin {
			context.AfterFunc(a.shared.Context, snapshot.Close)
			a.from, a.origin = &restore{snapshot, path, false}, snapshot.Origin
			a.notes = append(a.notes, "resuming from "+shortened(path))
		} else {
			snapshot.Close()
		}
	}
	a.completed.Store(a.latest)
	return nil
}

// supervise runs attempts until one of them ends the job.
func (j *Job) supervise() {
	policy := restarter{Restart: j.Config.Restart}
	for a := j.current.Load(); ; {
		before := j.checkpoints.Load()
		err := a.run()
		if err == nil || errors.Is(err, ErrCanceled) || errors.Is(err, errAborted) || a.lost.Load() != nil {
			j.finish(err)
			return
		}
		delay, ok := policy.next(time.Now(), j.checkpoints.Load() > before)
		if !ok {
			j.finish(err)
			return
		}
		fmt.Fprintf(j.runner.Stderr(), "%v\nrestarting in %v\n", err, delay)
		select {
		case <-time.After(delay):
		case <-j.context.Done():
			j.finish(ErrCanceled)
			return
		}
		j.restarts.Add(1)
		if a, err = j.newAttempt(); err != nil {
			j.finish(err)
			return
		}
	}
}

// shortened leaves out the working folder from a path below it.
func shortened(path string) string {
	here, _ := filepath.Abs(".") // without it the path stays whole
	if below, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(below) {
		return below
	}
	return path
}
