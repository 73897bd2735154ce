package inspect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/runnel-go/runnel/engine"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/inside"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// A peek ends when it has this many records each way, or has waited this long.
const (
	peekRecords = 8
	peekTime    = 1500 * time.Millisecond
)

// A Sample is some of the records at one operator.
type Sample struct {
	Title string
	// Earlier is set if nothing passed while it was watched. The records are then its first.
	Earlier bool
	Records []Passing
}

// A Passing is a record on its way into or out of an operator.
type Passing struct {
	Emitted           bool
	Record, Key, Time string // the last two may be empty
}

// Peek samples what an operator receives and emits. It is given by its number in
// the plan, its name, or the call that made it.
func (in Inspector) Peek(ctx context.Context, client *engine.JobClient, operator string) (*Sample, error) {
	j, err := inside.Job(client)
	if err != nil {
		return nil, err
	}
	at, err := findOperator(j.Nodes, operator)
	if err != nil {
		return nil, err
	}
	n := j.Nodes[at]
	result := &Sample{Title: fmt.Sprintf("#%d %s", at+1, n.Call())}
	var seen [2][]sample // received and emitted
	inside.Wait(ctx, func(ctx context.Context) { seen = listen(ctx, j, n) })
	if result.Earlier = len(seen[0])+len(seen[1]) == 0; result.Earlier {
		s, err := in.survey(ctx, client, false)
		if err != nil {
			return nil, err
		}
		seen = s.firstAt(n)
	}
	var c calendar
	for way, samples := range seen {
		for _, s := range samples[:min(len(samples), peekRecords)] {
			p := Passing{Emitted: way == 1, Record: in.format(s.record)}
			if s.key != nil {
				p.Key = in.quote(s.key)
			}
			if s.time != flow.MinTime {
				p.Time = c.moment(s.time)
			}
			result.Records = append(result.Records, p)
		}
	}
	return result, ctx.Err()
}

// firstAt returns the first records into n, and those out of it if an operator reads nothing else.
func (s *survey) firstAt(n *plan.Node) (seen [2][]sample) {
	first := s.of[n].first
	seen[0] = slices.Concat(first[0][:min(len(first[0]), max(peekRecords/2, peekRecords-len(first[1])))], first[1])
	for _, o := range s.operators {
		for _, edge := range o.Inputs {
			shared := slices.ContainsFunc(o.Inputs, func(e plan.Input) bool { return e.Port == edge.Port && (e.From != n || e.Side != "") })
			if !shared && seen[1] == nil {
				for _, first := range o.first[edge.Port] {
					seen[1] = append(seen[1], sample{record: first.record, time: first.time})
				}
			}
		}
	}
	return seen
}

func listen(ctx context.Context, j *job.Job, n *plan.Node) [2][]sample {
	ctx, enough := context.WithTimeout(ctx, peekTime)
	defer enough()
	var mu sync.Mutex
	var seen [2][]sample
	peek := flow.Peek(func(emitted bool, b *flow.Batch) {
		mu.Lock()
		defer mu.Unlock()
		samples := &seen[0]
		if emitted {
			samples = &seen[1]
		}
		for i := range min(b.Len, peekRecords-len(*samples)) {
			s := sample{record: flow.Own(b.Values.Value(i)), time: b.Time(i)}
			if b.Keys.Type != nil {
				s.key = b.Keys.Value(i).Interface()
			}
			*samples = append(*samples, s)
		}
		if (n.Source != nil || len(seen[0]) == peekRecords) && (n.Elem == nil || len(seen[1]) == peekRecords) {
			enough()
		}
	})
	for _, sub := range j.Subtasks(n) {
		sub.Peek.Store(&peek)
		defer sub.Peek.CompareAndSwap(&peek, nil)
	}
	select {
	case <-ctx.Done():
	case <-j.Done():
	}
	mu.Lock()
	defer mu.Unlock()
	return seen
}

func findOperator(nodes []*plan.Node, name string) (int, error) {
	var all, matching []string
	found := 0
	for i, n := range nodes {
		if strings.TrimPrefix(name, "#") == strconv.Itoa(i+1) {
			return i, nil
		}
		if all = append(all, title(i+1, n)); strings.EqualFold(name, n.Op) || n.Name != "" && strings.Trim(name, `"`) == n.Name {
			found, matching = i, append(matching, all[i])
		}
	}
	switch len(matching) {
	case 0:
		return 0, fmt.Errorf("the job has no operator %s; it has %s", name, strings.Join(all, ", "))
	case 1:
		return found, nil
	}
	return 0, fmt.Errorf("%s could be %s; give the number", name, strings.Join(matching, " or "))
}
