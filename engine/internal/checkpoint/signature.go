package checkpoint

import (
	"fmt"
	"hash/maphash"
	"slices"
)

// A signatureLevel selects what a step's signature covers, of the step itself and of those around it.
type signatureLevel uint16

const (
	withUpstream signatureLevel = 1 << iota
	withDownstream
	withSettings
	withTypes
	withNames       // also locations, and stateless steps that have either
	withRichTypes   // steps with rich functions
	withBranchCode  // the code of the step and of the stateless steps that only it reads from
	withStableCode  // steps without compiled closures, and their code
	withClosureCode // all steps and their code

	structureLevel = withUpstream | withSettings
	namedLevel     = structureLevel | withTypes | withNames
)

// signatureLevels go from the most evidence to the least. Stateless steps count
// only together with their code, since they may move between branches.
var signatureLevels = func() (levels []signatureLevel) {
	for _, level := range []signatureLevel{
		namedLevel | withClosureCode, namedLevel | withStableCode, namedLevel | withBranchCode, structureLevel | withBranchCode,
		namedLevel | withRichTypes, namedLevel,
		structureLevel | withNames, structureLevel | withTypes, structureLevel, withUpstream,
	} {
		levels = append(levels, level|withDownstream, level)
	}
	return append(levels, withSettings, 0)
}()

var signatureSeed = maphash.MakeSeed()

func hashValues(values ...any) uint64 {
	return maphash.String(signatureSeed, fmt.Sprintf("%#v", values))
}

func (l signatureLevel) has(flag signatureLevel) bool { return l&flag != 0 }

func (l signatureLevel) coversCode(step *Step) bool {
	return l.has(withClosureCode) || l.has(withStableCode) && step.Code.Build == 0
}

// isVisible reports whether a step is part of the signatures of those around it.
func (l signatureLevel) isVisible(step *Step) bool {
	return !step.State.IsEmpty() || l.coversCode(step) || l.has(withRichTypes) && len(step.RichTypes) > 0 ||
		l.has(withNames) && step.UID+step.Name+step.Location+step.Prefix != ""
}

func (l signatureLevel) hashStep(step *Step) uint64 {
	parts := []any{step.Operator, step.RichTypes, step.State.IsEmpty()}
	if l.has(withSettings) {
		parts = append(parts, step.State.Settings, step.State.KeyFields, step.State.Field)
	}
	if l.has(withTypes) {
		parts = append(parts, step.State.String())
	}
	if l.has(withNames) {
		parts = append(parts, step.UID, step.Name, step.Location, step.Prefix)
	}
	if l.coversCode(step) {
		parts = append(parts, step.Code)
	}
	return hashValues(parts...)
}

// computeSignatures returns "" for the steps that are not matched by position.
func (l signatureLevel) computeSignatures(steps []Step) []string {
	own, inputs, outputs := make([]uint64, len(steps)), make([][]Input, len(steps)), make([][]Input, len(steps))
	var order []int
	for i := range steps {
		own[i], inputs[i], order = l.hashStep(&steps[i]), steps[i].Inputs, append(order, i)
		for _, in := range inputs[i] {
			outputs[in.Step] = append(outputs[in.Step], Input{i, in.Port, in.Side})
		}
	}
	upstream, downstream := make([][]neighbor, len(steps)), make([][]neighbor, len(steps))
	if l.has(withUpstream) {
		upstream = l.findNeighbors(steps, own, inputs, order)
	}
	if l.has(withDownstream) {
		slices.Reverse(order)
		downstream = l.findNeighbors(steps, own, outputs, order)
	}
	signatures, branchCodes := make([]string, len(steps)), make([]uint64, len(steps))
	for i := range steps {
		if l.has(withBranchCode) {
			parts := []any{steps[i].Code}
			for _, in := range inputs[i] {
				if steps[in.Step].State.IsEmpty() && len(outputs[in.Step]) == 1 {
					parts = append(parts, branchCodes[in.Step])
				}
			}
			branchCodes[i] = hashValues(parts...)
		}
		if getKind(&steps[i]) != "" && steps[i].mayHaveState() {
			signatures[i] = fmt.Sprint(own[i], branchCodes[i], upstream[i], downstream[i])
		}
	}
	return signatures
}

// A neighbor is the hash of a visible step, of all beyond it, and of the ports and side outputs on the way there.
type neighbor = uint64

// findNeighbors returns the sorted set of each step's nearest visible steps
// along the edges. In the order, a step follows those that its edges lead to.
func (l signatureLevel) findNeighbors(steps []Step, own []uint64, edges [][]Input, order []int) [][]neighbor {
	neighbors := make([][]neighbor, len(steps))
	for _, i := range order {
		for _, edge := range edges[i] {
			reached := neighbors[edge.Step]
			if l.isVisible(&steps[edge.Step]) {
				reached = []neighbor{hashValues(own[edge.Step], reached)}
			}
			// A sum lets an edge with port 0 and no side output come and go with a stateless step.
			route := hashValues(edge.Port, edge.Side) - hashValues(0, "")
			for _, n := range reached {
				neighbors[i] = append(neighbors[i], n+route)
			}
		}
		slices.Sort(neighbors[i])
		neighbors[i] = slices.Compact(neighbors[i])
	}
	return neighbors
}
