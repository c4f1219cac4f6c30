package packages

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"planwright.dev/planwright/pkg/yamldoc"
)

// StyleCheck is an optional check of how params.yaml reads.
type StyleCheck string

// The style checks, by KUDO's names for them.
const (
	CheckDisplayName StyleCheck = "display"
	CheckHint        StyleCheck = "hint"
	CheckDescription StyleCheck = "desc"
	CheckType        StyleCheck = "type"
	CheckHasGroup    StyleCheck = "hasgroup"
	CheckGroups      StyleCheck = "groups"
	CheckAll         StyleCheck = "all"
)

// StyleChecks lists the style checks.
var StyleChecks = []StyleCheck{CheckDisplayName, CheckHint, CheckDescription, CheckType, CheckHasGroup, CheckGroups, CheckAll}

func (v *verifier) checkStyle(checks []StyleCheck) {
	complain := func(check StyleCheck, at yamldoc.Place, subject, complaint string) {
		if complaint != "" && (slices.Contains(checks, check) || slices.Contains(checks, CheckAll)) {
			v.addf(lint, ParamsFile, at.Line, "%s %s", subject, complaint)
		}
	}
	for i, p := range v.spec.Parameters {
		at, subject, shown := v.parameter(i), fmt.Sprintf("parameter %q", p.Name), v.Presentation[p.Name]
		complain(CheckDisplayName, at.Key("displayName"), subject, displayNameComplaint(p.DisplayName))
		complain(CheckDescription, at.Key("description"), subject, descriptionComplaint(p.Description))
		complain(CheckHint, at.Key("hint"), subject, hintComplaint(shown.Hint))
		if p.Type == "" {
			complain(CheckType, at, subject, "has no explicit type")
		}
		if shown.Group == "" {
			complain(CheckHasGroup, at, subject, "has no group")
		}
	}
	for i, group := range v.Groups {
		at, subject := v.paramsTop.Key("groups").Index(i), fmt.Sprintf("parameter group %q", group.Name)
		complain(CheckGroups, at.Key("displayName"), subject, displayNameComplaint(group.DisplayName))
		complain(CheckGroups, at.Key("description"), subject, descriptionComplaint(group.Description))
	}
}

func displayNameComplaint(text string) string {
	switch {
	case text == "":
		return "has no displayName"
	case strings.HasSuffix(text, ":"):
		return "has a displayName that ends with a colon"
	case startsInLowerCase(text):
		return "has a displayName that starts in lower case"
	}
	return ""
}

func descriptionComplaint(text string) string {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimSpace(text))
	switch {
	case text == "":
		return "has no description"
	case !strings.ContainsRune(".!?)。", last):
		return "has a description that does not end as a sentence does"
	case startsInLowerCase(text):
		return "has a description that starts in lower case"
	}
	return ""
}

func hintComplaint(text string) string {
	switch {
	case text == "":
		return "has no hint"
	case !strings.HasSuffix(strings.TrimSpace(text), "."):
		return "has a hint that does not end with a full stop"
	}
	return ""
}

func startsInLowerCase(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsLower(first)
}
