package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Matching pairs the steps of a job with those of a snapshot.
type Matching struct {
	saved, current []Step
	// Saved holds the index of the saved step for each current one, or -1. Current is its inverse.
	Saved, Current []int
}

// An AmbiguityError says that saved state fits several operators equally well.
type AmbiguityError struct{ Saved []Step }

func (e *AmbiguityError) Error() string {
	text := "operators that nothing tells apart could exchange their state; give each the UID of the state that it is to continue:"
	for _, step := range e.Saved {
		text += fmt.Sprintf("\n\tUID(%q) for what was %s", step.ID, step.Label)
	}
	return text
}

// Match identifies operators by UID, then by name, then by their position in the
// graph. runID is that of the current job. An error is an [*AmbiguityError].
func Match(snapshot *Snapshot, current []Step, runID string) (*Matching, error) {
	m := &Matching{snapshot.Steps, current, slices.Repeat([]int{-1}, len(current)), slices.Repeat([]int{-1}, len(snapshot.Steps))}
	getID := func(step *Step) string { return step.ID }
	switch {
	case snapshot.RunID != "" && snapshot.RunID == runID:
		m.matchUnique(getID, getID)
	case snapshot.Format == 1: // it has no graph
		m.matchUnique(getFormat1NameKey, getFormat1NameKey)
		m.matchSelectors()
		m.matchUnique(getID, getID)
	default:
		m.matchUnique(getUID, getUID)
		m.matchUnique(getID, getUID) // the answer to an AmbiguityError
		m.matchUnique(getNameKey, getNameKey)
		if err := m.matchPositions(); err != nil {
			return nil, err
		}
		m.matchUnique(getStatelessID, getStatelessID)
	}
	m.matchSelectors()
	return m, nil
}

// GetSelectorID returns the ID of the selector of the given index among those of an operator.
func GetSelectorID(operatorID string, index int) string {
	return fmt.Sprint(operatorID, selectorInfix, index+1)
}

const selectorInfix = ", selector "

func (s *Step) isSelector() bool {
	return strings.Contains(s.ID[strings.LastIndex(s.ID, "#")+1:], selectorInfix)
}

func getUID(step *Step) string { return step.UID }

// getKind returns "" for a step that cannot match by name or position.
func getKind(step *Step) string {
	if step.UID != "" || step.isSelector() {
		return ""
	}
	return fmt.Sprint(step.Operator, step.RichTypes, step.State.IsEmpty())
}

func getNameKey(step *Step) string {
	if step.Name == "" || getKind(step) == "" || !step.mayHaveState() {
		return ""
	}
	return getKind(step) + step.Name
}

func getFormat1NameKey(step *Step) string {
	kind, _, _ := strings.Cut(step.ID, " #")
	if step.Name == "" || step.isSelector() || strings.HasPrefix(kind, "stateless ") && strings.Count(kind, " ") == 1 {
		return ""
	}
	return kind + "#" + step.Name
}

// getStatelessID matches the steps that have only accumulators and watermarks.
// Accumulators are merged by name over the whole job, so any such step may take them.
func getStatelessID(step *Step) string {
	if !step.State.IsEmpty() || step.HasFunctionState() || step.isSelector() {
		return ""
	}
	return step.ID
}

func (s *Step) mayHaveState() bool {
	return !s.State.IsEmpty() || len(s.RichTypes) > 0 || s.Location != ""
}

func (m *Matching) pair(saved, current int) { m.Saved[current], m.Current[saved] = saved, current }

// groupUnmatched returns the indexes of the unmatched steps by key. The key "" is left out.
func groupUnmatched(matches []int, getKey func(index int) string) map[string][]int {
	groups := map[string][]int{}
	for i, match := range matches {
		if match < 0 {
			key := getKey(i)
			groups[key] = append(groups[key], i)
		}
	}
	delete(groups, "")
	return groups
}

// matchUnique pairs the steps whose key occurs once on each side.
func (m *Matching) matchUnique(getSavedKey, getCurrentKey func(*Step) string) {
	savedGroups := groupUnmatched(m.Current, func(i int) string { return getSavedKey(&m.saved[i]) })
	for key, current := range groupUnmatched(m.Saved, func(i int) string { return getCurrentKey(&m.current[i]) }) {
		if saved := savedGroups[key]; len(saved) == 1 && len(current) == 1 {
			m.pair(saved[0], current[0])
		}
	}
}

// matchSelectors pairs the selectors of matched operators, which follow them in both lists.
func (m *Matching) matchSelectors() {
	for current, saved := range m.Saved {
		if saved < 0 || m.current[current].isSelector() {
			continue
		}
		for k := 1; current+k < len(m.current) && saved+k < len(m.saved) && m.current[current+k].isSelector() && m.saved[saved+k].isSelector(); k++ {
			m.pair(saved+k, current+k)
		}
	}
}

func (m *Matching) matchPositions() error {
	identified := slices.Clone(m.Saved)
	for _, level := range signatureLevels {
		m.matchLevel(level)
	}
	if err := m.resolveRemainder(); err != nil {
		return err
	}
	var moved []int
	for current, saved := range m.Saved {
		if saved >= 0 && identified[current] < 0 && !m.hasSameUpstream(saved, current) {
			moved = append(moved, current)
		}
	}
	for _, current := range moved {
		m.Current[m.Saved[current]], m.Saved[current] = -1, -1
	}
	return nil
}

func (m *Matching) matchLevel(level signatureLevel) {
	savedSignatures, currentSignatures := level.computeSignatures(m.saved), level.computeSignatures(m.current)
	savedGroups := groupUnmatched(m.Current, func(i int) string { return savedSignatures[i] })
	for signature, current := range groupUnmatched(m.Saved, func(i int) string { return currentSignatures[i] }) {
		saved := savedGroups[signature]
		if len(saved) != len(current) || len(saved) > 1 && (level != signatureLevels[0] || !areEquivalent(m.current, current)) {
			continue
		}
		for i := range saved {
			if m.haveCompatibleNames(saved[i], current[i]) {
				m.pair(saved[i], current[i])
			}
		}
	}
}

// haveCompatibleNames allows a name to be added or removed. Two different names are two operators.
func (m *Matching) haveCompatibleNames(saved, current int) bool {
	a, b := m.saved[saved].Name, m.current[current].Name
	return a == b || a == "" || b == ""
}

// resolveRemainder matches, inputs first, the steps that only the identity of their inputs tells apart.
func (m *Matching) resolveRemainder() error {
	var ambiguous []Step
	for index, step := range m.saved {
		candidates := filterUnmatched(m.Saved, func(current int) bool { return m.Current[index] < 0 && m.canPair(index, current) })
		if len(candidates) == 0 {
			continue
		}
		rivals := filterUnmatched(m.Current, func(saved int) bool { return m.canPair(saved, candidates[0]) })
		isVerifiable := len(step.Inputs) == 0 && !step.HasFunctionState() // a source checks its own position
		switch {
		case len(candidates) == len(rivals) && (len(rivals) == 1 || isVerifiable):
			m.pair(index, candidates[0])
		case !step.State.IsEmpty() || step.HasFunctionState():
			ambiguous = append(ambiguous, step)
		}
	}
	if ambiguous != nil {
		return &AmbiguityError{ambiguous}
	}
	return nil
}

func filterUnmatched(matches []int, keep func(index int) bool) (indexes []int) {
	for i, match := range matches {
		if match < 0 && keep(i) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (m *Matching) canPair(saved, current int) bool {
	step := &m.saved[saved]
	return getKind(step) != "" && getKind(step) == getKind(&m.current[current]) && step.mayHaveState() &&
		m.haveCompatibleNames(saved, current) && m.hasSameUpstream(saved, current)
}

// hasSameUpstream reports whether two steps get each input from the same matched stateful steps.
func (m *Matching) hasSameUpstream(saved, current int) bool {
	savedUpstream := findUpstreamByPort(m.saved, saved, func(i int) int { return m.Current[i] })
	currentUpstream := findUpstreamByPort(m.current, current, func(i int) int {
		if m.Saved[i] < 0 {
			return -1
		}
		return i
	})
	return maps.Equal(savedUpstream, currentUpstream)
}

// findUpstreamByPort returns pairs of a port and the current index of a stateful step before it.
func findUpstreamByPort(steps []Step, index int, getCurrentIndex func(int) int) map[[2]int]bool {
	upstream := map[[2]int]bool{}
	for _, in := range steps[index].Inputs {
		for ancestor := range findLineage(steps, in.Step) {
			if current := getCurrentIndex(ancestor); current >= 0 && !steps[ancestor].State.IsEmpty() {
				upstream[[2]int{in.Port, current}] = true
			}
		}
	}
	return upstream
}

// findLineage returns a step and all that it reads from.
func findLineage(steps []Step, index int) map[int]bool {
	lineage := map[int]bool{index: true}
	for i := index; i >= 0; i-- {
		for k := 0; lineage[i] && k < len(steps[i].Inputs); k++ {
			lineage[steps[i].Inputs[k].Step] = true
		}
	}
	return lineage
}

// areEquivalent reports whether steps with equal signatures are known to compute
// the same, because Code covers all functions in the branches that they do not share.
func areEquivalent(steps []Step, indexes []int) bool {
	counts := map[int]int{}
	for _, index := range indexes {
		for ancestor := range findLineage(steps, index) {
			counts[ancestor]++
		}
	}
	for ancestor, count := range counts {
		if count < len(indexes) && steps[ancestor].Code.IsPartial {
			return false
		}
	}
	return true
}

// IsSameProgram reports whether the current steps can be an edit of the saved
// ones. It stands in for the job's name where there is none.
func (m *Matching) IsSameProgram() bool {
	hasCommonIdentifier := false
	for current, saved := range m.Saved {
		if saved < 0 || m.current[current].isSelector() {
			continue
		}
		before, now := m.saved[saved], m.current[current]
		isSource := len(now.Inputs) == 0
		if isSource && now.UID == "" && now.Location == "" && !slices.Equal(before.Code.Functions, now.Code.Functions) {
			return false
		}
		hasCommonIdentifier = hasCommonIdentifier || now.UID != "" || now.Name != "" && now.Name == before.Name || !isSource && now.Location != ""
	}
	savedFunctions, currentFunctions := listFunctions(m.saved), listFunctions(m.current)
	hasCommonFunction := slices.ContainsFunc(currentFunctions, func(hash uint64) bool { return slices.Contains(savedFunctions, hash) })
	hasSameSteps := slices.EqualFunc(m.saved, m.current, func(a, b Step) bool { return a.Operator == b.Operator })
	return hasCommonIdentifier || hasCommonFunction || len(savedFunctions) == 0 || len(currentFunctions) == 0 || hasSameSteps && len(savedFunctions) == 1
}

func listFunctions(steps []Step) (hashes []uint64) {
	for _, step := range steps {
		hashes = append(hashes, step.Code.Functions...)
	}
	return hashes
}
