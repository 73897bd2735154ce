package job

import (
	"context"
	"slices"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/tape"
)

// Settle implements [tape.Job].
func (a *attempt) Settle(ctx context.Context) (deadline int64, err error) {
	for {
		ended := true
		deadline = flow.MaxTime
		paused := a.pause(ctx, func(p Still) {
			if op, ok := p.Operator.(flow.Clocked); ok && !p.Ended {
				deadline = min(deadline, op.Deadline())
			}
			ended = ended && p.Ended
		})
		switch {
		case ended && paused || a.shared.Context.Err() != nil:
			select {
			case <-a.done:
				return flow.MaxTime, tape.ErrJobEnded
			case <-ctx.Done():
				return flow.MaxTime, ctx.Err()
			}
		case !paused:
			return flow.MaxTime, ctx.Err()
		case !a.player.OwnClock || deadline > a.player.Now():
			return deadline, nil
		}
	}
}

// Player returns what feeds the job's tapes, or nil if it reads none.
func (j *Job) Player() *tape.Player { return j.current.Load().player }

// loadTapes gives a job that reads tapes its player, and their clock unless it also reads a live source.
func (a *attempt) loadTapes() {
	var tracks []*tape.Track
	live := false
	for _, n := range a.Nodes {
		if track, ok := n.Source.(*tape.Track); ok {
			tracks = append(tracks, track)
		} else if n.Source != nil && n.Extent != plan.Bounded {
			live = true
		}
	}
	if len(tracks) == 0 {
		return
	}
	if a.player = tape.NewPlayer(a, tracks); !live {
		a.player.OwnClock, a.shared.Now = true, a.player.Now
	}
}

// playTapes starts the player. It lets bounded sources go first, so that runs repeat.
func (a *attempt) playTapes() {
	if a.player == nil {
		return
	}
	if earlier := a.current.Load(); earlier != nil {
		defer earlier.player.Retire()
	}
	var bounded []*flow.Subtask
	for _, t := range a.tasks {
		for _, s := range t.sources {
			if reader, ok := s.reader.(*tape.Reader); ok {
				a.player.Attach(reader)
			} else if s.node.Extent == plan.Bounded {
				bounded = append(bounded, s.sub)
			}
		}
	}
	ctx := a.shared.Context
	a.player.Start(ctx, func() {
		for ctx.Err() == nil && slices.ContainsFunc(bounded, func(s *flow.Subtask) bool { return !s.Counts.Ended.Load() }) {
			time.Sleep(time.Millisecond)
		}
	})
}
