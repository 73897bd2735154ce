// Package remote runs a plan on an Apache Flink cluster.
//
// The plan is cut where the local engine would start another task. Each piece
// becomes a chain of Flink's, and each of its subtasks a worker process that runs
// that one task. The client holds a mirror of the job, which never runs but takes
// the workers' counts and accumulators.
package remote

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/flink"
	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/keys"
	"github.com/runnel-go/runnel/engine/internal/plan"
	"github.com/runnel-go/runnel/engine/internal/source"
)

// A cargo is a job as plain data, which a session can ship.
type cargo struct {
	nodes  []*plan.Node // inputs first
	sinks  []*plan.Node
	config job.Config
	// results is the sink whose records go to the client, if there is one.
	results *plan.Node
	lists   map[int]reflect.Value // the records of each node that is a source.Values
}

// pack copies a plan without what belongs to this process.
func pack(r Request) *cargo {
	c, copies := &cargo{config: r.Config, lists: map[int]reflect.Value{}}, map[*plan.Node]*plan.Node{}
	for i, original := range plan.Sorted(r.Sinks...) {
		n := *original
		n.Inputs, n.Identical = slices.Clone(n.Inputs), nil
		for k := range n.Inputs {
			n.Inputs[k].From = copies[n.Inputs[k].From]
		}
		if list, ok := n.Source.(source.Values); ok {
			n.Source, c.lists[i] = nil, list.Records.Slice(0, list.Records.Cap())
		}
		if _, ok := n.Spec.(Consumer); ok {
			n.Spec, c.results = nil, &n
		}
		copies[original], c.nodes = &n, append(c.nodes, &n)
	}
	for _, sink := range r.Sinks {
		c.sinks = append(c.sinks, copies[sink])
	}
	return c
}

// unpack puts back what pack took out, but for the sink of results.
func (c *cargo) unpack(identical func(a, b reflect.Type) bool) {
	for i, n := range c.nodes {
		if list, ok := c.lists[i]; ok {
			n.Source = source.Values{Records: column.Over(list)}
		}
		n.Identical = identical
	}
}

// graph describes a job to the bridge.
func (c *Client) graph() *flink.Graph {
	mirror, holders := c.mirror, c.mirror.Holders()
	g := &flink.Graph{Name: c.Name, HasResults: c.HasResults(), Folder: c.folder(), Savepoint: URI(c.Config.Savepoint)}
	g.Options = options(c.Config, g.Folder != "")
	fragments, edges := mirror.Cut()
	for _, nodes := range fragments {
		f := flink.Fragment{Parallelism: len(mirror.Subtasks(nodes[0]))}
		for id, h := range holders {
			step := flink.Step{ID: id, UID: h.UID, Keyed: h.Keyed, Name: "Layout", Description: "what the job's saved state means"}
			if n := h.Node; slices.Contains(nodes, n) {
				step.Name, step.Description = cmp.Or(n.Name, n.Op), n.Label()
			} else if n != nil || len(g.Fragments) > 0 {
				continue
			}
			f.Steps = append(f.Steps, step)
		}
		g.Fragments = append(g.Fragments, f)
	}
	for id, e := range edges {
		in, f := e.To.Inputs[e.Input], &g.Fragments[e.ToFragment]
		name := in.Partition.String()
		if in.KeyName != "" {
			name += "(" + in.KeyName + ")"
		}
		f.Inputs = append(f.Inputs, flink.Edge{ID: id, From: e.FromFragment, Name: name})
	}
	return g
}

// options overrides those settings of the cluster that the bridge depends on.
func options(config job.Config, resumable bool) map[string]string {
	o := map[string]string{
		"pipeline.max-parallelism":                               strconv.Itoa(keys.Groups),
		"pipeline.object-reuse":                                  "true",
		"pipeline.operator-chaining.enabled":                     "true",
		"execution.runtime-mode":                                 "STREAMING",
		"execution.buffer-timeout.enabled":                       "true",
		"execution.buffer-timeout.interval":                      "10 ms", // the workers apply the job's own
		"execution.checkpointing.mode":                           "EXACTLY_ONCE",
		"execution.checkpointing.unaligned.enabled":              "false",
		"execution.checkpointing.checkpoints-after-tasks-finish": "true",
		"state.backend.type":                                     "hashmap",
		"execution.state-recovery.claim-mode":                    "NO_CLAIM",
		"execution.state-recovery.ignore-unclaimed-state":        "true", // the workers check that it fits, knowing better what matters
	}
	restart := config.Restart
	if config.CheckpointDir != "" {
		maps.Copy(o, map[string]string{
			"execution.checkpointing.interval":                          millis(max(config.CheckpointInterval, 10*time.Millisecond)),
			"execution.checkpointing.min-pause":                         millis(config.CheckpointInterval),
			"execution.checkpointing.storage":                           "filesystem",
			"execution.checkpointing.dir":                               URI(config.CheckpointDir),
			"execution.checkpointing.externalized-checkpoint-retention": "NO_EXTERNALIZED_CHECKPOINTS",
			"execution.checkpointing.create-subdir":                     strconv.FormatBool(!resumable), // a run has a folder of its own
		})
		if resumable {
			o["execution.checkpointing.externalized-checkpoint-retention"] = "RETAIN_ON_CANCELLATION"
		}
		restart = cmp.Or(restart, lossRestart)
	}
	set := func(strategy string, options map[string]string) {
		o["restart-strategy.type"] = strategy
		for name, value := range options {
			o["restart-strategy."+strategy+"."+name] = value
		}
	}
	switch limit, delay := strconv.Itoa(restart.Limit), millis(restart.Delay); {
	case restart.Limit == 0:
		set("none", nil)
	case restart.MaxDelay > 0:
		set("exponential-delay", map[string]string{"initial-backoff": delay, "max-backoff": millis(restart.MaxDelay), "backoff-multiplier": "2"})
	case restart.Period > 0:
		set("failure-rate", map[string]string{"delay": delay, "max-failures-per-interval": limit, "failure-rate-interval": millis(restart.Period)})
	default:
		set("fixed-delay", map[string]string{"delay": delay, "attempts": limit})
	}
	return o
}

// lossRestart is how a job with checkpoints and no strategy of its own meets the loss of a worker.
var lossRestart = job.Restart{Limit: 20, Period: 5 * time.Minute, Delay: time.Second}

func millis(d time.Duration) string { return fmt.Sprint(d.Milliseconds(), " ms") }

// URI returns a folder of checkpoints as Flink wants it. One without a scheme is
// a path that every machine of the cluster shares with this one.
func URI(dir string) string {
	if dir == "" || strings.Contains(dir, ":/") {
		return dir
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return "file://" + filepath.ToSlash(dir)
}
