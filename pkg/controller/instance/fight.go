package instance

import "time"

const (
	// fightThreshold is how many repairs in a row make a fight, when each follows within fightWindow.
	fightThreshold = 10
	fightWindow    = 10 * time.Second
	maxFightDelay  = time.Minute
	// fightLinger is how long a repair must hold before the fight counts as over.
	fightLinger = 3 * time.Second
)

// fight counts the repairs of an object that keeps drifting.
type fight struct {
	repairs    int
	lastRepair time.Time
	message    string
}

func (f fight) isOn() bool { return f.repairs >= fightThreshold }

// nextRepair doubles the pause with each repair of a fight.
func (f fight) nextRepair() time.Time {
	if !f.isOn() {
		return f.lastRepair
	}
	return f.lastRepair.Add(min(time.Second<<min(f.repairs-fightThreshold, 10), maxFightDelay))
}

// after returns the fight as it stands after one more repair.
func (f fight) after(now time.Time) fight {
	if now.Sub(f.nextRepair()) > fightWindow {
		f.repairs = 0
	}
	return fight{repairs: f.repairs + 1, lastRepair: now}
}
