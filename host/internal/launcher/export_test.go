package launcher

import "time"

const MaxAttempts = maxAttempts

// PingEvery shortens the silence that a plugin is allowed. Call it before Configure.
func (p *Plugin) PingEvery(interval time.Duration) { p.pingEvery = interval }
