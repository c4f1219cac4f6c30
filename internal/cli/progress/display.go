package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// display shows each state of a wait. The last call has final set.
type display interface {
	show(rows []row, notes []string, final bool)
}

func newDisplay(out io.Writer) display {
	if _, _, terminal := env.TerminalSize(out); !terminal {
		return &lines{out: out, shown: map[string]string{}}
	}
	return &screen{out: out, palette: output.Palette(env.Color(out)), size: func() (int, int) {
		columns, rows, _ := env.TerminalSize(out)
		return columns, rows
	}}
}

// lines prints one line for each change, for logs and pipes.
type lines struct {
	out   io.Writer
	shown map[string]string
	notes []string
}

func (l *lines) show(rows []row, notes []string, _ bool) {
	if len(rows) > 0 && !rows[0].status.IsTerminal() {
		l.print("Plan", rows[0])
	}
	for _, r := range rows {
		if r.isStep && r.status != kudo.ExecutionPending && r.status != kudo.ExecutionNeverRun {
			l.print("  Step", r)
		}
	}
	if len(rows) > 0 {
		l.print("Plan", rows[0])
	}
	for _, note := range notes {
		if !slices.Contains(l.notes, note) {
			fmt.Fprintln(l.out, output.Line(note))
		}
	}
	l.notes = notes
}

func (l *lines) print(noun string, r row) {
	r.branch, r.label = "", noun+" "+r.path
	if text := r.text(false); l.shown[r.label] != text {
		l.shown[r.label] = text
		fmt.Fprintln(l.out, text)
	}
}

// screen redraws the tree in place. The cursor cannot climb above the top of
// the terminal, so every frame but the last is cut to fit it.
type screen struct {
	out     io.Writer
	palette output.Palette
	size    func() (columns, rows int)
	// height is the number of terminal lines that the frame on display takes.
	height int
}

func (s *screen) show(rows []row, notes []string, final bool) {
	columns, height := s.size()
	columns = max(columns, 1)
	var frame strings.Builder
	if s.height > 0 {
		// The first line is erased by itself: tmux keeps a copy of a screen that is erased from its top.
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[2K\x1b[B\x1b[J\x1b[A", s.height)
	}
	// Notes hold commands to copy, so they wrap where the tree's lines are cut.
	s.height = 0
	for _, note := range notes {
		s.height += (max(utf8.RuneCountInString(note), 1)-1)/columns + 1
	}
	if !final {
		rows = fit(wrap(rows, columns), height-1-s.height)
	}
	s.height += len(rows)
	// With wrapping off, the terminal itself cuts a long line, whatever its characters' widths.
	if !final {
		frame.WriteString("\x1b[?7l")
	}
	for _, r := range rows {
		frame.WriteString(r.text(s.palette) + "\n")
	}
	if !final {
		frame.WriteString("\x1b[?7h")
	}
	for _, note := range notes {
		frame.WriteString(s.palette.Paint(output.Yellow, output.Line(note)) + "\n")
	}
	fmt.Fprint(s.out, frame.String())
}

// A step's detail ends in what matters most, such as a pod's reason, so it is wrapped and not cut.
const (
	narrowestDetail = 20
	detailLines     = 6
)

var continuedBranches = strings.NewReplacer("├── ", "│   ", "└── ", "    ")

// wrap moves each detail that does not fit beside its row onto rows of its own.
func wrap(rows []row, columns int) []row {
	var wrapped []row
	for _, r := range rows {
		indent := continuedBranches.Replace(r.branch) + "  "
		width := columns - utf8.RuneCountInString(indent)
		if r.detail == "" || width < narrowestDetail || utf8.RuneCountInString(r.text(false)) <= columns {
			wrapped = append(wrapped, r)
			continue
		}
		lines := fill(strings.Fields(r.detail), width)
		r.detail = ""
		wrapped = append(wrapped, r)
		for _, line := range lines[:min(len(lines), detailLines)] {
			wrapped = append(wrapped, row{branch: indent, label: line, status: r.status, continues: true})
		}
	}
	return wrapped
}

func fill(words []string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < width {
			lines[last] += " " + word
			continue
		}
		for piece := range slices.Chunk([]rune(word), width) {
			lines = append(lines, string(piece))
		}
	}
	return lines
}

// fit drops rows until at most height are left: finished ones from the top, then any from the bottom.
func fit(rows []row, height int) []row {
	excess := len(rows) - max(height, 1)
	var kept []row
	for i, r := range rows {
		if i > 0 && excess > 0 && r.status == kudo.ExecutionComplete {
			excess--
			continue
		}
		kept = append(kept, r)
	}
	return kept[:len(kept)-max(excess, 0)]
}
