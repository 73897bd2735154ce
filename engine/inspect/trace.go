package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/operator"
)

// A trace shows this many branches at one place, and this many lines in all. Its summary counts them all.
const (
	maxBranches   = 10
	maxTraceLines = 60
)

// A Trace follows one record through the stream.
type Trace struct {
	Root Branch
	// Inputs or Rows are the numbers of those that it leads to, in order.
	Inputs, Rows []int
	Summary      string
}

// A Branch is a line of a trace, with the lines that follow from it.
type Branch struct {
	Kind     EventKind // Read, Row, Emitted, Dropped or Refused; empty for a remark
	Text     string
	Branches []Branch
}

// A Numbered is an input record or a row of the result.
type Numbered struct {
	Number int
	Text   string
	Value  any
}

// Records runs the stream as far as it goes, and returns its inputs and its rows.
func (d *Debugger) Records(ctx context.Context) (inputs, rows []Numbered, err error) {
	err = d.runAll(ctx)
	list := func(items []*item) (records []Numbered) {
		for i, it := range items {
			records = append(records, Numbered{i + 1, it.text, it.value})
		}
		return records
	}
	return list(d.inputs), list(d.rows), err
}

func (d *Debugger) pick(ctx context.Context, items *[]*item, noun string, n int) (*item, error) {
	if err := d.runAll(ctx); err != nil {
		return nil, err
	}
	if n < 1 || n > len(*items) {
		return nil, fmt.Errorf("there is no %s %d; the run has %s", noun, n, counted(len(*items), noun))
	}
	return (*items)[n-1], nil
}

// Origins answers "which inputs made this row?". Rows count from 1.
func (d *Debugger) Origins(ctx context.Context, row int) (*Trace, error) {
	it, err := d.pick(ctx, &d.rows, "row", row)
	if err != nil {
		return nil, err
	}
	room := maxTraceLines
	t := &Trace{Root: Branch{Row, fmt.Sprintf("row %d: %s", row, it.text), d.madeBy(it, &room)}}
	inputs := map[int]bool{}
	for seen, pending := map[int]bool{}, []int{it.id}; len(pending) > 0; pending = pending[1:] {
		it := d.items[pending[0]]
		if it.input > 0 {
			inputs[it.input] = true
		}
		for _, id := range slices.Concat(it.from, it.earlier) {
			if !seen[id] {
				seen[id], pending = true, append(pending, id)
			}
		}
	}
	t.Inputs = slices.Sorted(maps.Keys(inputs))
	t.Summary = fmt.Sprintf("Row %d comes from %s.", row, ranges("input", t.Inputs))
	return t, nil
}

// unchanged reports whether an item is the very record that its operator received.
func (d *Debugger) unchanged(it *item) bool {
	return it.how == "" && len(it.from) == 1 && len(it.earlier) == 0 && it.side == "" && d.items[it.from[0]].text == it.text
}

// madeBy returns the branch for the operator that made an item, passing over those that only let it through.
func (d *Debugger) madeBy(it *item, room *int) []Branch {
	for d.unchanged(it) {
		it = d.items[it.from[0]]
	}
	if it.input > 0 {
		return []Branch{{Kind: Read, Text: fmt.Sprintf("input %d, read by %s", it.input, it.by.title)}}
	}
	b := Branch{Text: it.by.title}
	if it.how != "" {
		b.Text += ": " + it.how
	}
	if len(it.earlier) > 0 {
		b.Text += fmt.Sprintf(": from the last of these, and from state that the %s before it may have shaped", counted(len(it.earlier), "record"))
	}
	parents := slices.Concat(it.earlier, it.from)
	shown := min(len(parents), maxBranches, max(*room, 0))
	if shown < len(parents) {
		b.Branches = []Branch{{Text: "… " + counted(len(parents)-shown, "earlier record")}}
	}
	*room -= shown + 1
	for _, id := range parents[len(parents)-shown:] {
		parent := d.items[id]
		for d.unchanged(parent) {
			parent = d.items[parent.from[0]]
		}
		if parent.input > 0 {
			b.Branches = append(b.Branches, Branch{Kind: Read, Text: fmt.Sprintf("input %d: %s", parent.input, parent.text)})
		} else {
			b.Branches = append(b.Branches, Branch{Emitted, parent.text, d.madeBy(parent, room)})
		}
	}
	return []Branch{b}
}

// Fate answers "what became of this input?". Inputs count from 1.
func (d *Debugger) Fate(ctx context.Context, input int) (*Trace, error) {
	it, err := d.pick(ctx, &d.inputs, "input", input)
	if err != nil {
		return nil, err
	}
	room := maxTraceLines
	t := &Trace{Root: Branch{Read, fmt.Sprintf("input %d: %s", input, it.text), d.onwards(it, &room)}}
	reached := map[int]bool{it.id: true}
	for _, later := range d.items[it.id:] {
		if reached[later.id] || slices.ContainsFunc(later.from, func(id int) bool { return reached[id] }) {
			if reached[later.id] = true; later.row > 0 {
				t.Rows = append(t.Rows, later.row)
			}
		}
	}
	slices.Sort(t.Rows)
	t.Summary = fmt.Sprintf("Input %d is in %s.", input, ranges("row", t.Rows))
	return t, nil
}

// onwards returns what each operator that received an item did with it.
func (d *Debugger) onwards(it *item, room *int) (branches []Branch) {
	if it.row > 0 {
		branches = append(branches, Branch{Kind: Row, Text: fmt.Sprint("row ", it.row)})
	}
	for _, v := range it.visits {
		var made []*item
		shaped := 0
		for _, later := range d.items[it.id:] {
			if later.by != v.at {
				continue
			}
			if _, found := slices.BinarySearch(later.from, it.id); found {
				made = append(made, later)
			} else if _, found := slices.BinarySearch(later.earlier, it.id); found {
				shaped++
			}
		}
		if len(made) == 1 && shaped == 0 && len(v.windows) == 0 && d.unchanged(made[0]) {
			branches = append(branches, d.onwards(made[0], room)...)
			continue
		}
		b := d.outcome(v, len(made) > 0)
		shown := min(len(made), maxBranches, max(*room, 0))
		*room -= shown + 1
		for _, child := range made[:shown] {
			b.Branches = append(b.Branches, d.result(child, room))
		}
		if shown < len(made) {
			b.Branches = append(b.Branches, Branch{Text: "… " + counted(len(made)-shown, "more record")})
		}
		if shaped > 0 {
			b.Branches = append(b.Branches, Branch{Text: "and through state it may have shaped " + counted(shaped, "later result")})
		}
		branches = append(branches, b)
	}
	return branches
}

func (d *Debugger) result(it *item, room *int) Branch {
	b := Branch{Emitted, it.text, d.onwards(it, room)}
	if len(b.Branches) == 1 && b.Branches[0].Kind == Row && len(b.Branches[0].Branches) == 0 && !strings.Contains(b.Branches[0].Text, ":") {
		b = Branch{Kind: Row, Text: b.Branches[0].Text + ": " + it.text}
	}
	if it.side != "" {
		b.Text += fmt.Sprintf(", in the side output %q", it.side)
	}
	if it.how != "" {
		b.Text += ", when " + it.how
	}
	return b
}

func (d *Debugger) outcome(v *visit, fruitful bool) Branch {
	w, b := v.at, Branch{Text: v.at.title}
	if v.key != "" {
		b.Text += ", key " + v.key
	}
	_, filters := w.Spec.(operator.Filter)
	if len(v.windows) > 0 && v.windows[0] != flow.Forever {
		b.Text += ": into " + listed(len(v.windows), 3, func(i int) string { return "window " + d.span(v.windows[i]) })
	}
	fired := slices.ContainsFunc(w.firings, func(f firing) bool { return slices.Contains(f.records, v.item.id) })
	switch {
	case v.refusal != "":
		b.Kind, b.Text = Refused, b.Text+": "+v.refusal
	case fruitful:
	case filters:
		b.Kind, b.Text = Dropped, b.Text+": dropped, because its condition is false"
	case len(v.windows) > 0 && !fired && d.Ended():
		b.Kind, b.Text = Dropped, b.Text+"; its window never fired with it"
	case len(v.windows) > 0 && !fired:
		b.Text += "; its window has not fired yet"
	case isJoin(w.Node):
		b.Kind, b.Text = Dropped, b.Text+"; no record of the other stream was there to pair it with"
	default:
		b.Kind, b.Text = Dropped, b.Text+"; nothing was emitted for it"
	}
	return b
}

// ranges spells sorted numbers: "inputs 1, 2, 4–9".
func ranges(noun string, numbers []int) string {
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		if i-first < 2 {
			i, parts = first, append(parts, fmt.Sprint(numbers[first]))
		} else {
			parts = append(parts, fmt.Sprintf("%d–%d", numbers[first], numbers[i]))
		}
	}
	switch len(numbers) {
	case 0:
		return "no " + noun
	case 1:
		return noun + " " + parts[0]
	}
	return counted(len(numbers), noun) + ": " + listed(len(parts), 20, func(i int) string { return parts[i] })
}
