package output

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Line makes text safe for one line of a terminal, by turning line breaks and
// other control characters into spaces.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Lines is Line for text that may keep its line breaks and tabs.
func Lines(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, text)
}

// Table prints rows in aligned columns, as kubectl does. The first row is the header.
func Table(out io.Writer, rows [][]string) error {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	buffer := bufio.NewWriter(out)
	for line := range strings.Lines(table.String()) {
		fmt.Fprintln(buffer, strings.TrimRight(line, " \n")) // A blank last cell leaves padding behind.
	}
	return buffer.Flush()
}

// Color is a terminal's code for a style of text.
type Color string

// The colours. Plain changes nothing.
const (
	Plain  Color = ""
	Faint  Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// Palette is true for a stream that takes colours.
type Palette bool

// Paint returns the text in a colour, or as it is if the stream takes none.
func (p Palette) Paint(color Color, text string) string {
	if !p || color == Plain {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Branches returns the line-drawing prefix of a tree's node, and the one that
// its children continue from. indent is the latter of its parent.
func Branches(indent string, last bool) (own, children string) {
	if last {
		return indent + "└── ", indent + "    "
	}
	return indent + "├── ", indent + "│   "
}
