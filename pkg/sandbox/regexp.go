package sandbox

import (
	"io"
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	maxPatternBytes = 4096
	// maxRegexpState bounds instructions times groups, which a matcher's memory grows with.
	maxRegexpState = 1 << 20
	// shortText is the length up to which assuming the worst is cheaper than a trial.
	shortText = 64
)

// regexpUse says what a function does with a pattern's matches.
type regexpUse int

const (
	firstMatch regexpUse = iota
	allMatches
	replaceMatches
)

// forecastRegexp is for functions whose arguments begin with a pattern and a text.
func forecastRegexp(use regexpUse) forecast {
	return func(a []reflect.Value) cost {
		if a[0].Len() > maxPatternBytes {
			return cost{steps: math.Inf(1)}
		}
		pattern, instructions := inspectPattern(a[0].String())
		if pattern == nil {
			// The function itself reports that.
			return cost{}
		}
		if instructions*float64(pattern.MaxCap()+1) > maxRegexpState {
			return cost{steps: math.Inf(1)}
		}
		stepsPerRune := 1 + instructions/16
		matches, runes := 1.0, length(a[1])
		if use != firstMatch {
			matches, runes = tryMatches(pattern, a[1].String(), int(MaxSteps/stepsPerRune))
		}
		expected := cost{bytes: matches * elementBytes, steps: 10*instructions + runes*stepsPerRune}
		if use == replaceMatches {
			expected.bytes = matches*length(a[2]) + count(a[2], "$")*length(a[1])
		}
		return expected
	}
}

func inspectPattern(text string) (*syntax.Regexp, float64) {
	pattern, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, 0
	}
	program, err := syntax.Compile(pattern.Simplify())
	if err != nil {
		return nil, 0
	}
	return pattern, float64(len(program.Inst))
}

// tryMatches counts the matches and the runes read to find them. One search is
// linear, but each may read to the end of the text, and a call of ReplaceAll cannot
// be interrupted. A search of a reader can: this one runs dry after the allowance.
func tryMatches(pattern *syntax.Regexp, text string, allowance int) (matches, runes float64) {
	n := float64(len(text) + 1)
	if len(text) <= shortText {
		return n, n * n / 16
	}
	// Each search starts one rune early, so that ^ and \b see what precedes it.
	re, err := regexp.Compile("(?s:.)(?:" + pattern.String() + ")")
	if err != nil {
		return n, n * n
	}
	text = "\n" + text
	reader := &meteredReader{left: allowance}
	for start := 0; reader.left > 0; matches++ {
		reader.text.Reset(text[start:])
		match := re.FindReaderIndex(reader)
		if match == nil {
			break
		}
		_, last := utf8.DecodeLastRuneInString(text[start : start+match[1]])
		start += max(match[1]-last, last)
	}
	return matches + 1, n + float64(allowance-reader.left)
}

type meteredReader struct {
	text strings.Reader
	left int
}

func (r *meteredReader) ReadRune() (rune, int, error) {
	if r.left--; r.left < 0 {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}
