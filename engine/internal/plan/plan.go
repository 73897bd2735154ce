// Package plan describes a pipeline as plain data. Nodes never change once
// made, so pipelines share them freely.
package plan

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/udf"
)

// A Node is a source, an operator or a sink.
type Node struct {
	Op     string // the call that made it: "Map"
	Detail string // its arguments, as far as they can be shown
	Field  string // the field that a built-in aggregation works on
	Name   string // given by the user
	UID    string // given by the user, to find its saved state by
	Site   string

	Inputs []Input
	Elem   reflect.Type // nil for a sink

	Source flow.Source // one of these two is set
	Spec   flow.Spec

	Parallelism   int  // 0 means the job's
	Serial        bool // it cannot run in parallel
	Follows       bool // it takes the parallelism of its input
	BufferTimeout *time.Duration

	Extent     Extent
	Timed      bool // its records have timestamps that event-time operators can use
	Watermarks bool // it makes watermarks
	Results    Results
	// Sides says which side outputs it can write: any, if a function takes the
	// context, and those listed with their types.
	AnySide bool
	Sides   map[string]reflect.Type

	Identical func(a, b reflect.Type) bool
}

// An Extent says whether a stream ends. A larger one prevails when streams meet.
type Extent uint8

// The extents.
const (
	Bounded Extent = iota
	Finite         // it ends, but comes at its own pace
	Unknown
	Endless
)

// Results says how a node's records relate to each other.
type Results uint8

// The kinds of results.
const (
	Separate  Results = iota
	Rolling           // each replaces the last one of its key
	Windowed          // each belongs to a time window
	Inherited         // as those of its input
)

// An Input is an edge into a node.
type Input struct {
	From *Node
	Side string // which side output of From, if not the main one
	Elem reflect.Type
	Port int // which of the operator's inputs; a union has several edges to one

	Partition   Partition
	Key         *udf.Func // for Hash and Custom
	KeyName     string
	Partitioner *udf.Func // for Custom
	Label       string    // the call that chose the partition, and where
}

// A Partition says which subtask gets a record.
type Partition uint8

// The partitions. Forward becomes Rebalance where parallelism changes.
const (
	Forward Partition = iota
	Hash
	Rebalance
	Rescale
	Shuffle
	Broadcast
	Global
	Custom
)

func (p Partition) String() string {
	return [...]string{"Forward", "KeyBy", "Rebalance", "Rescale", "Shuffle", "Broadcast", "Global", "PartitionCustom"}[p]
}

// Label names the node in a message.
func (n *Node) Label() string {
	if n.Name != "" {
		return fmt.Sprintf("%s %q: %s", n.Op, n.Name, n.Site)
	}
	return n.Op + ": " + n.Site
}

// Subtasks returns the node's parallelism in a job with the given default.
func (n *Node) Subtasks(fallback int) int {
	switch {
	case n.Serial:
		return 1
	case n.Parallelism > 0:
		return n.Parallelism
	case n.Follows && len(n.Inputs) == 1 && n.Inputs[0].Partition == Forward:
		return n.Inputs[0].From.Subtasks(fallback)
	}
	return fallback
}

// ResultsIn says how the node's records relate in a job with the given default
// parallelism. Rolling results stay so only while each key's keep their order.
func (n *Node) ResultsIn(fallback int) Results {
	if n.Results != Inherited {
		return n.Results
	}
	if len(n.Inputs) != 1 || n.Inputs[0].Side != "" {
		return Separate
	}
	in, subtasks := n.Inputs[0], n.Subtasks(fallback)
	results := in.From.ResultsIn(fallback)
	if results == Rolling && subtasks > 1 && (in.Partition != Forward || in.From.Subtasks(fallback) != subtasks) {
		return Separate
	}
	return results
}

// Sorted returns the given nodes and all they read from, inputs first.
func Sorted(last ...*Node) []*Node {
	var nodes []*Node
	seen := map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			for _, in := range n.Inputs {
				visit(in.From)
			}
			nodes = append(nodes, n)
		}
	}
	for _, n := range last {
		visit(n)
	}
	return nodes
}

// Describe lists the steps that lead to the given edges, one a line.
func Describe(edges []Input) string {
	end := &Node{Inputs: edges}
	nodes := Sorted(end)
	numbers := map[*Node]int{}
	var lines []string
	for i, n := range nodes {
		numbers[n] = i + 1
		var from []string
		for _, in := range n.Inputs {
			var words []string
			if len(n.Inputs) > 1 || numbers[in.From] != i {
				words = append(words, fmt.Sprint("#", numbers[in.From]))
			}
			if in.Side != "" {
				words = append(words, fmt.Sprintf("SideOutput(%q)", in.Side))
			}
			if in.Partition != Forward {
				words = append(words, fmt.Sprintf("%s(%s)", in.Partition, in.KeyName))
			}
			if len(words) > 0 {
				from = append(from, strings.Join(words, "."))
			}
		}
		line := strings.Join(from, " + ")
		if n != end {
			if line != "" {
				line += " → "
			}
			line += n.describe()
		}
		if line != "" {
			lines = append(lines, fmt.Sprintf("%3d  %s", i+1, line))
		}
	}
	return strings.Join(lines, "\n")
}

func (n *Node) describe() string {
	text := n.Call()
	if n.Parallelism > 1 {
		text += fmt.Sprint(" ×", n.Parallelism)
	}
	return text + ": " + udf.TypeName(n.Elem)
}
