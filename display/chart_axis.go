package display

import (
	"math"
	"strconv"
	"time"
)

// An axis maps values to the range from 0 to 1.
type axis struct {
	low, high float64
	ticks     []tick
}

type tick struct {
	value float64
	label string
}

func (a axis) place(v float64) float64 { return (v - a.low) / (a.high - a.low) }

// axes returns the axes of a chart that has points, with about as many ticks as asked for.
func (c *lineChart) axes(xTicks, yTicks float64) (x, y axis) {
	x, y = axis{low: math.Inf(1), high: math.Inf(-1)}, axis{low: math.Inf(1), high: math.Inf(-1)}
	for _, s := range c.series {
		for _, p := range s.points {
			x.low, x.high = min(x.low, p.x), max(x.high, p.x)
			y.low, y.high = min(y.low, p.y), max(y.high, p.y)
		}
	}
	x.widen()
	y.widen()
	step := roundStep((y.high - y.low) / yTicks)
	y.low, y.high = min(y.low, math.Floor(y.low/step)*step), max(y.high, math.Ceil(y.high/step)*step)
	y.mark(step, 0, numberLabel(step))
	if c.timed {
		x.markTimes(xTicks, c.zone)
	} else {
		step = roundStep((x.high - x.low) / xTicks)
		x.mark(step, 0, numberLabel(step))
	}
	return x, y
}

// widen gives an axis whose values are all but equal some length.
func (a *axis) widen() {
	if least := max(math.Abs(a.low)*1e-13, 1e-300); a.high-a.low < least {
		a.low, a.high = a.low-max(1, 10*least), a.high+max(1, 10*least)
	}
}

// mark puts a tick wherever value+shift is a multiple of step.
func (a *axis) mark(step, shift float64, label func(float64) string) {
	const slack = 1e-9 // for rounding
	for n := math.Ceil((a.low+shift)/step - slack); n <= (a.high+shift)/step+slack; n++ {
		v := n*step - shift + 0 // adding 0 turns -0 into 0
		a.ticks = append(a.ticks, tick{v, label(v)})
	}
}

func (a *axis) markTimes(ticks float64, zone *time.Location) {
	const second, minute, hour, day = 1e3, 60e3, 3600e3, 86400e3
	least := max(1, (a.high-a.low)/ticks)
	step, layout := roundStep(least), "15:04:05.000"
	if least > 12*hour {
		step, layout = day*math.Ceil(least/day), time.DateOnly
	} else if least > second/2 {
		for _, step = range []float64{second, 2 * second, 5 * second, 15 * second, 30 * second, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour} {
			if step >= least {
				break
			}
		}
		switch layout = "15:04"; {
		case step < minute:
			layout = time.TimeOnly
		case a.high-a.low > day:
			layout = "Jan 2 15:04"
		}
	}
	at := func(v float64) time.Time { return time.UnixMilli(int64(v)).In(zone) }
	_, offset := at(a.low).Zone()
	a.mark(step, float64(offset)*second, func(v float64) string { return at(v).Format(layout) })
}

// roundStep returns the least of 1, 2 or 5 times a power of ten that is not below x.
func roundStep(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

func numberLabel(step float64) func(float64) string {
	return func(v float64) string {
		switch size := math.Abs(v); {
		case size >= 1e15 || step < 1e-6:
			return strconv.FormatFloat(v, 'g', 14, 64)
		case step >= 1e6 && size > 0:
			return strconv.FormatFloat(v/1e6, 'f', 0, 64) + "M"
		}
		return strconv.FormatFloat(v, 'f', max(0, int(-math.Floor(math.Log10(step)+1e-9))), 64)
	}
}

// scale returns the axis of the bars, which takes in zero.
func (c *barChart) scale() axis {
	var a axis
	for _, b := range c.bars {
		a.low, a.high = min(a.low, b.value), max(a.high, b.value)
	}
	if a.low == a.high {
		a.high = 1
	}
	return a
}

// thinned keeps, of the points in each of so many columns, those that shape the
// line: the first, the lowest, the highest and the last.
func thinned(points []point, x axis, columns float64) []point {
	var kept []point
	for len(points) > 0 {
		column, n, low, high := int(x.place(points[0].x)*columns), 0, 0, 0
		for ; n < len(points) && int(x.place(points[n].x)*columns) == column; n++ {
			if points[n].y < points[low].y {
				low = n
			} else if points[n].y > points[high].y {
				high = n
			}
		}
		last := -1
		for _, i := range []int{0, min(low, high), max(low, high), n - 1} {
			if i > last {
				kept, last = append(kept, points[i]), i
			}
		}
		points = points[n:]
	}
	return kept
}
