package staff

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A chart is drawn by the template of that name. Its widths are percentages and its heights pixels, so that it
// fits any page while its text keeps its size.
type chart struct {
	Class, Title string
	Height       float64
	Series       []series
	Lines        []float64
	Boxes        []box
	Texts        []caption
}

// A series has a Fill, one of the patterns in pages/overview.html. They differ in more than colour.
type series struct{ Label, Fill string }

type box struct {
	X, Y, Width, Height float64
	Fill, Tip           string
}

type caption struct {
	X, Y        float64
	Class, Text string
}

// A stack has a value for each series.
type stack struct {
	// Label is written at the stack, and Name says in full what it is.
	Label, Name string
	Values      []float64
}

func (s stack) sum() (sum float64) {
	for _, value := range s.Values {
		sum += value
	}
	return sum
}

const (
	plotTop, plotHeight = 10.0, 170.0
	// thinnest keeps one failure among thousands of tasks from vanishing.
	thinnest = 2.0
	// mostLabels fit under the columns. A phone shows every other one.
	mostLabels = 8
)

// columns draws stacks side by side. With whole, the scale has no fractions.
func columns(title string, all []series, stacks []stack, whole bool) chart {
	c := chart{Class: "upright", Title: title, Series: all, Height: plotTop + plotHeight + 26}
	step, steps := scale(tallest(stacks), whole)
	for i := range steps + 1 {
		y := plotTop + plotHeight*(1-float64(i)/float64(steps))
		c.Lines = append(c.Lines, y)
		c.Texts = append(c.Texts, caption{Y: y, Class: "scale", Text: compact(step * float64(i))})
	}
	slot := 100 / float64(len(stacks))
	every := (len(stacks) + mostLabels - 1) / mostLabels
	for i, s := range stacks {
		x, y := slot*float64(i), plotTop+plotHeight
		for k, value := range s.Values {
			if value == 0 {
				continue
			}
			height := max(thinnest, plotHeight*value/(step*float64(steps)))
			y -= height
			c.Boxes = append(c.Boxes, box{x + slot*0.15, y, slot * 0.7, height, all[k].Fill, tip(s, all[k], value)})
		}
		if fromEnd := len(stacks) - 1 - i; fromEnd%every == 0 {
			class := []string{"under", "under spare"}[fromEnd/every%2]
			c.Texts = append(c.Texts, caption{x + slot/2, plotTop + plotHeight + 18, class, s.Label})
		}
	}
	return c
}

// bars draws stacks below each other, each with its sum at its end. One without a label belongs to the one above,
// and has the word beside after its sum.
func bars(title string, all []series, stacks []stack, beside string) chart {
	const labelHeight, barHeight, longest = 26, 14, 68
	c := chart{Class: "lying", Title: title, Series: all}
	most := max(1, tallest(stacks))
	for _, s := range stacks {
		sum := number(int64(s.sum()))
		if s.Label == "" {
			sum += " (" + beside + ")"
		} else {
			c.Height += labelHeight
			c.Texts = append(c.Texts, caption{0, c.Height - 6, "over", s.Label})
		}
		x := 0.0
		for k, value := range s.Values {
			if value > 0 {
				width := max(thinnest/3, longest*value/most)
				c.Boxes = append(c.Boxes, box{x, c.Height, width, barHeight, all[k].Fill, tip(s, all[k], value)})
				x += width
			}
		}
		c.Texts = append(c.Texts, caption{x, c.Height + barHeight - 3, "end", sum})
		c.Height += barHeight + 3
	}
	return c
}

func tallest(stacks []stack) (most float64) {
	for _, s := range stacks {
		most = max(most, s.sum())
	}
	return most
}

func tip(s stack, of series, value float64) string {
	written := number(int64(value))
	if value != math.Trunc(value) {
		written = strconv.FormatFloat(value, 'f', 6, 64)
	}
	return fmt.Sprintf("%s · %s: %s", s.Name, of.Label, written)
}

// scale returns a round step, and the one to four of them that reach most.
func scale(most float64, whole bool) (step float64, steps int) {
	if most <= 0 {
		return 1, 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(most/4)))
	if whole {
		unit = max(unit, 1)
	}
	factors := []float64{1, 2, 5, 10, 20}
	step = unit * factors[slices.IndexFunc(factors, func(f float64) bool { return 4*f*unit >= most })]
	return step, min(4, int(math.Ceil(most/step)))
}

// compact writes a round number of a scale in a few characters.
func compact(value float64) string {
	suffix := ""
	for _, larger := range []string{"k", "M", "G"} {
		if value >= 1000 {
			value, suffix = value/1000, larger
		}
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 8, 64), "0"), ".") + suffix
}

// number groups digits by thousands, as English and Korean both do.
func number(n int64) string { return message.NewPrinter(language.English).Sprint(n) }
