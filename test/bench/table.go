package main

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// table collects samples, and prints their medians as Markdown.
type table struct {
	rows, columns []string
	samples       map[cell][]float64
	texts         map[cell]string
}

type cell struct{ row, column string }

func (t *table) place(row, column string) cell {
	if t.samples == nil {
		t.samples, t.texts = map[cell][]float64{}, map[cell]string{}
	}
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	return cell{row, column}
}

func (t *table) add(row, column string, sample float64) {
	log.Printf("%s, %s: %.4g", row, column, sample)
	at := t.place(row, column)
	t.samples[at] = append(t.samples[at], sample)
}

func (t *table) set(row, column, text string) {
	at := t.place(row, column)
	t.texts[at] = text
}

// String gives each median its ratio to the baseline's, and the range of its samples.
func (t *table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "| | %s |\n|%s\n", strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)+1))
	for _, row := range t.rows {
		fmt.Fprintf(&text, "| %s |", row)
		for _, column := range t.columns {
			fmt.Fprintf(&text, " %s |", t.format(cell{row, column}))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (t *table) format(at cell) string {
	samples := t.samples[at]
	if len(samples) == 0 {
		return t.texts[at]
	}
	text := fmt.Sprintf("%.4g", median(samples))
	if base := t.samples[cell{at.row, baselineName}]; len(base) > 0 && at.column != baselineName {
		text += fmt.Sprintf(", %.2fx", median(samples)/median(base))
	}
	if len(samples) > 1 {
		text += fmt.Sprintf(" (%.3g to %.3g)", slices.Min(samples), slices.Max(samples))
	}
	return text
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// medianTime calls do n times, and returns the median time in milliseconds.
func medianTime(n int, do func(i int) error) (float64, error) {
	samples := make([]float64, n)
	for i := range samples {
		start := time.Now()
		if err := do(i); err != nil {
			return 0, err
		}
		samples[i] = milliseconds(time.Since(start))
	}
	return median(samples), nil
}
