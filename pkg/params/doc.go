// Package params turns YAML values into the strings that parameters are stored as.
//
// Invariants:
//   - A scalar is the text that was typed. The one exception is a switch (see SwitchesOf),
//     where yes, On, True and the like become true or false, as they did in KUDO.
//   - A list or a map is YAML text with sorted keys and a final newline.
//   - No error or warning quotes a value.
package params
