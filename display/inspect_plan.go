package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/engine/inspect"
)

// A planView draws a plan from the top down. Each edge keeps a lane of its own
// from the operator that writes it to the one that reads it.
type planView struct {
	plan  inspect.Plan
	lanes []int // of each operator
	text  prose
}

const noEdge = -1

func newPlanView(plan inspect.Plan) *planView {
	v := &planView{plan: plan}
	var leadsTo []int // by lane
	free := func(from int) int {
		for ; from < len(leadsTo) && leadsTo[from] != noEdge; from++ {
		}
		if from == len(leadsTo) {
			leadsTo = append(leadsTo, noEdge)
		}
		return from
	}
	for i, op := range plan {
		var arriving []int
		for lane, to := range leadsTo {
			if to == i {
				arriving = append(arriving, lane)
			}
		}
		if len(arriving) == 0 {
			arriving = []int{free(0)}
		}
		own := arriving[0]
		for _, edge := range op.Inputs {
			if label := edgeLabel(edge); label != "" && len(op.Inputs) > 1 {
				v.add(rails(leadsTo, nil), leadsTo, Cyan, fmt.Sprintf("from #%d: %s", edge.From+1, label))
			} else if label != "" {
				v.add(rails(leadsTo, nil), leadsTo, Cyan, label)
			}
		}
		if len(arriving) > 1 {
			v.add(junction(leadsTo, arriving, '┴', '╯'), nil, "", "")
		}
		for _, lane := range arriving {
			leadsTo[lane] = noEdge
		}
		var readers []int
		for reader, later := range plan {
			for _, edge := range later.Inputs {
				if edge.From == i {
					readers = append(readers, reader)
				}
			}
		}
		if len(readers) > 0 {
			leadsTo[own] = readers[0]
		}
		for len(leadsTo) > own+1 && leadsTo[len(leadsTo)-1] == noEdge {
			leadsTo = leadsTo[:len(leadsTo)-1]
		}
		v.lanes = append(v.lanes, own)
		v.add(rails(leadsTo, map[int]rune{own: '●'}), leadsTo, Bold, v.title(i))
		v.add(rails(leadsTo, nil), leadsTo, Faint, strings.Join(append([]string{v.placement(i)}, op.Facts...), separator))
		if op.Warning != "" {
			v.add(rails(leadsTo, nil), leadsTo, Red, "dropped "+op.Warning)
		}
		if leaving := []int{own}; len(readers) > 1 {
			for _, reader := range readers[1:] {
				lane := free(own)
				leadsTo[lane], leaving = reader, append(leaving, lane)
			}
			v.add(junction(leadsTo, leaving, '┬', '╮'), nil, "", "")
		}
	}
	return v
}

func (v *planView) add(lead string, leadsTo []int, style Style, text string) {
	v.text = append(v.text, proseLine{lead, rails(leadsTo, nil), style, text})
}

func rails(leadsTo []int, marks map[int]rune) string {
	var row []rune
	for lane, to := range leadsTo {
		switch mark, marked := marks[lane]; {
		case marked:
			row = append(row, mark, ' ')
		case to != noEdge:
			row = append(row, '│', ' ')
		default:
			row = append(row, ' ', ' ')
		}
	}
	return string(row)
}

// junction connects the first of some lanes to the others.
func junction(leadsTo, lanes []int, middle, last rune) string {
	row := []rune(rails(leadsTo, nil))
	for at := 2 * lanes[0]; at < 2*lanes[len(lanes)-1]; at++ {
		if row[at] == ' ' {
			row[at] = '─'
		}
	}
	for _, lane := range lanes {
		row[2*lane] = middle
	}
	row[2*lanes[0]], row[2*lanes[len(lanes)-1]] = '├', last
	return string(row)
}

func edgeLabel(e inspect.Edge) string {
	if e.Shuffle {
		return strings.TrimSpace(e.Label + " ⇉ shuffle")
	}
	return e.Label
}

func (v *planView) title(i int) string {
	title := fmt.Sprintf("#%d %s", i+1, v.plan[i].Call)
	if t := v.plan[i].Type; t != "" {
		title += " → " + t
	}
	return title
}

func (v *planView) placement(i int) string {
	op := v.plan[i]
	parts := []string{op.Site}
	if slices.ContainsFunc(v.plan, func(other inspect.Operator) bool { return other.Chain > 1 || other.Parallelism > 1 }) {
		parts = append(parts, fmt.Sprintf("chain %d ×%d", op.Chain, op.Parallelism))
	}
	return strings.TrimPrefix(strings.Join(parts, separator), separator)
}

// Lines implements [View].
func (v *planView) Lines(l Layout) []string { return v.text.Lines(l) }

func (v *planView) svg() string {
	const gap, between, line = 16.0, 34.0, 16.0
	columns := float64(slices.Max(v.lanes) + 1)
	width := min(460, (svgWidth-2-gap*(columns-1))/columns)
	left := func(i int) float64 { return 1 + float64(v.lanes[i])*(width+gap) }
	fit := Layout{Width: int((width - 20) / 6.3)}
	p := newPicture("")
	p.title = "plan"
	bottoms, taken := make([]float64, len(v.plan)), map[int]float64{}
	for i, op := range v.plan {
		top := max(2, taken[v.lanes[i]])
		for _, edge := range op.Inputs {
			top = max(top, bottoms[edge.From]+between)
		}
		for k, edge := range op.Inputs {
			x1, y1, x2 := left(edge.From)+24, bottoms[edge.From], left(i)+24+14*float64(k)
			dashes := ""
			if edge.Shuffle {
				dashes = ` stroke-dasharray="5 3"`
			}
			fmt.Fprintf(p, `<path d="M%.0f %.0fV%.0fH%.0fV%.0f" fill="none" stroke="%s" stroke-width="1.5"%s/><path d="M%.0f %.0fl-4 -7h8z"/>`+"\n", x1, y1, top-11, x2, top, inkColor, dashes, x2, top)
			labelX := max(x1, left(i)+24)
			p.label(labelX+8, top-22, "start", Truncate(EscapeLine(edgeLabel(edge)), fit.Width))
		}
		y := top + 4
		write := func(text, attributes string, layout Layout) {
			for _, row := range layout.wrap(text, 0) {
				y += line
				fmt.Fprintf(p, `<text x="%.0f" y="%.0f"%s>%s</text>`+"\n", left(i)+12, y-3, attributes, markup(row))
			}
		}
		color := seriesColors[(op.Chain-1)%maxSeries]
		write(v.title(i), ` font-weight="600" fill="`+color+`"`, Layout{Width: int((width - 20) / 7.4)})
		if write(strings.Join(append([]string{v.placement(i)}, op.Facts...), separator), "", fit); op.Warning != "" {
			write("dropped "+op.Warning, ` fill="`+lateColor+`"`, fit)
		}
		bottoms[i], taken[v.lanes[i]] = y+6, y+6+between
		fmt.Fprintf(p, `<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" rx="6" fill="%s" fill-opacity="0.07" stroke="%[5]s"/>`+"\n", left(i), top, width, bottoms[i]-top, color)
		p.height = max(p.height, bottoms[i])
	}
	return p.finish("")
}
