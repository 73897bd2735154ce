package btree

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
)

func TestTreeMatchesSortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tree Tree[int]
	var model []Entry[int]
	for step := range 40_000 {
		key, insertPercent := random.Int64N(3000), 85-step/20_000*80 // the tree grows to three levels and empties again
		end := sort.Search(len(model), func(i int) bool { return model[i].Key > key })
		floor, ok := tree.Floor(key)
		if ok != (end > 0) || ok && floor != model[end-1] {
			t.Fatalf("step %d: Floor(%d) = %v, %t", step, key, floor, ok)
		}
		if step%500 == 0 && !slices.Equal(slices.Collect(tree.After(key)), model[end:]) {
			t.Fatalf("step %d: After(%d) differs from the model", step, key)
		}
		switch {
		case random.IntN(100) < insertPercent:
			tree.Insert(key, step)
			model = slices.Insert(model, end, Entry[int]{step, key})
		case step%2 == 0 && len(model) > 0:
			if tree.First() != model[0] {
				t.Fatalf("step %d: First() = %v, expected %v", step, tree.First(), model[0])
			}
			tree.DeleteFirst()
			model = model[1:]
		default:
			if step%3 > 0 && ok {
				key = floor.Key
			}
			isPresent := ok && floor.Key == key
			if tree.Delete(key) != isPresent {
				t.Fatalf("step %d: Delete(%d) did not report %t", step, key, isPresent)
			}
			if isPresent {
				model = slices.Delete(model, end-1, end)
			}
		}
		if tree.Len() != len(model) {
			t.Fatalf("step %d: Len() = %d, expected %d", step, tree.Len(), len(model))
		}
	}
}

// countWorstMoves returns the most entries that one change can move: those of the nodes on one path.
func countWorstMoves(tree *Tree[int]) int {
	if tree.branch == nil {
		return len(tree.entries)
	}
	worst := 0
	for i := range tree.branch.children {
		worst = max(worst, countWorstMoves(&tree.branch.children[i].Value))
	}
	return worst + len(tree.branch.children)
}

func TestChangesMoveLogarithmicallyManyEntries(t *testing.T) {
	const count = 200_000
	for name, getKey := range map[string]func(int) int64{
		"ascending":  func(i int) int64 { return int64(i) },
		"descending": func(i int) int64 { return int64(-i) },
		"scattered":  func(i int) int64 { return int64(i) * 7919 % count },
		"equal":      func(int) int64 { return 0 },
	} {
		var tree Tree[int]
		for i := range count {
			tree.Insert(getKey(i), i)
		}
		moves := countWorstMoves(&tree)
		if moves > 4*maxNodeSize {
			t.Errorf("%s: one change to %d entries can move %d", name, count, moves)
		}
	}
}
