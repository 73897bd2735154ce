package format

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

var (
	pointNumber = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}((,\d\d)*(,\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+))(\.\d*)?([eE][-+]?\d+)?$`)
	commaNumber = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}((\.\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+))(,\d*)?([eE][-+]?\d+)?$`)
)

// decimalMark returns what a text shows of the decimal mark.
func decimalMark(text string) reading {
	switch point, comma := pointNumber.MatchString(text), commaNumber.MatchString(text); {
	case point && !comma:
		return DecimalPoint
	case comma && !point:
		return DecimalComma
	}
	return undecided
}

// A numberReader reads the numbers of one column.
type numberReader struct {
	given reading
	// mark returns the column's decimal mark, for a number that does not show it.
	mark func() reading
}

// simple parses up to 15 digits with at most one decimal mark, which float64
// holds exactly. It leaves alone what could be a thousands separator.
func (r *numberReader) simple(text string) (float64, bool) {
	digits := strings.TrimPrefix(text, "-")
	if len(digits) == 0 || len(digits) > 15 {
		return 0, false
	}
	n, at := 0, -1
	for i := range len(digits) {
		if c := digits[i]; c-'0' <= 9 {
			n = n*10 + int(c-'0')
		} else if at < 0 && (c == '.' || c == ',') && len(digits) > 1 {
			at = i
		} else {
			return 0, false
		}
	}
	x := float64(n)
	if at >= 0 {
		decimals, mark := len(digits)-1-at, r.given
		if decimals == 3 && at >= 1 && at <= 3 && digits[0] != '0' {
			if mark = r.mark(); mark == undecided {
				return 0, false
			}
		}
		if mark != undecided && (mark == DecimalPoint) != (digits[at] == '.') {
			return 0, false
		}
		x /= math.Pow10(decimals)
	}
	if len(digits) < len(text) {
		x = -x
	}
	return x, true
}

// canonical spells a number as Go does.
func (r *numberReader) canonical(original string) (string, error) {
	text := strings.Replace(width.Narrow.String(original), "−", "-", 1)
	point, comma := pointNumber.MatchString(text), commaNumber.MatchString(text)
	mark := r.given
	switch {
	case !point && !comma || !strings.ContainsAny(text, "0123456789"):
		return "", fmt.Errorf("%s is not a number", quote(original))
	case mark == DecimalPoint && !point || mark == DecimalComma && !comma:
		return "", fmt.Errorf("%s is not a number with the decimal mark that was asked for", quote(original))
	case point && comma && strings.ContainsAny(text, ".,"):
		if mark = r.mark(); mark == undecided {
			return "", ambiguous("%s may have a decimal mark or a thousands separator; say which with engine.DecimalPoint() or engine.DecimalComma()", quote(original))
		}
	case !point:
		mark = DecimalComma
	}
	return strings.Map(func(c rune) rune {
		switch {
		case c == ',' && mark == DecimalComma, c == '.' && mark != DecimalComma:
			return '.'
		case strings.ContainsRune("0123456789+-eE", c):
			return c
		}
		return -1
	}, text), nil
}

func (r *numberReader) float(text string, bits int) (float64, error) {
	if bits == 64 {
		if x, ok := r.simple(text); ok {
			return x, nil
		}
	}
	x, err := strconv.ParseFloat(text, bits)
	if _, decimals, dotted := strings.Cut(text, "."); err == nil && !strings.ContainsAny(text, "_xX") && (!dotted || len(decimals) != 3 && r.given != DecimalComma) {
		return x, nil
	}
	canonical, err := r.canonical(text)
	if err != nil {
		return 0, err
	}
	if x, err = strconv.ParseFloat(canonical, bits); errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%s is too large for a float%d", quote(text), bits)
	} else if err != nil {
		return 0, fmt.Errorf("%s is not a number", quote(text))
	}
	return x, nil
}

// whole reads an integer that is not plain digits, such as 12.0 or 1,200.
func (r *numberReader) whole(text string) (*big.Int, error) {
	canonical, err := r.canonical(text)
	if err != nil {
		return nil, err
	}
	// ParseFloat first, as it is quick to refuse an exponent of a billion.
	if x, err := strconv.ParseFloat(canonical, 64); err != nil || len(canonical) > 100 || x == 0 && strings.ContainsAny(canonical, "123456789") && len(canonical) > 20 {
		return nil, fmt.Errorf("%s is not a whole number in range", quote(text))
	}
	if n, ok := new(big.Rat).SetString(canonical); ok && n.IsInt() {
		return n.Num(), nil
	}
	return nil, fmt.Errorf("%s is not a whole number; make the field a float64", quote(text))
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}
