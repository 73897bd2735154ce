package timer

import (
	"math/rand/v2"
	"testing"
)

func TestQueueMatchesSet(t *testing.T) {
	type timer struct {
		owner int32
		time  int64
	}
	r, set := rand.New(rand.NewPCG(1, 2)), map[timer]bool{}
	var q Queue
	for range 200_000 {
		tm := timer{r.Int32N(20), r.Int64N(40) - 20}
		if add := r.IntN(2) == 0; add && q.Add(tm.owner, tm.time) == set[tm] || !add && q.Delete(tm.owner, tm.time) != set[tm] {
			t.Fatalf("the queue disagrees on whether %v is set", tm)
		} else if delete(set, tm); add {
			set[tm] = true
		}
	}
	if q.entries > 2*800+4096 {
		t.Errorf("%d entries are kept for %d timers", q.entries, q.Len())
	}
	for latest := int64(-20); q.Len() > 0; {
		at, owners := q.Pop(Never, 3, nil)
		for _, owner := range owners {
			if !set[timer{owner, at}] || at < latest {
				t.Fatalf("the timer of %d at %d is unknown or out of order", owner, at)
			}
			delete(set, timer{owner, at})
		}
		latest = at
	}
	if len(set) > 0 {
		t.Errorf("%d timers never went off", len(set))
	}
}
