package env

import (
	"io"
	"os"

	"golang.org/x/term"
)

// TerminalSize returns the size of the terminal behind a stream. It returns
// false for a pipe, a file, and a terminal that cannot move its cursor.
func TerminalSize(stream io.Writer) (columns, rows int, ok bool) {
	file, isFile := stream.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return columns, rows, err == nil && columns > 0 && rows > 0
}

// Color reports whether to write colours to a stream.
func Color(stream io.Writer) bool {
	_, _, terminal := TerminalSize(stream)
	return terminal && os.Getenv("NO_COLOR") == ""
}
