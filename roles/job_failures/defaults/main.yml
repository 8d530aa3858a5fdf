---
gpufleet_since: null
gpufleet_until: null
gpufleet_compare_date: null
gpufleet_compare_days: 28
gpufleet_job_log_patterns: []
gpufleet_job_log_seconds: 1800
gpufleet_sacct_file: null
gpufleet_checkpoint_interval_minutes: 60
gpufleet_checkpoint_cost_minutes: 2
gpufleet_clock_skew_seconds: 120
gpufleet_journal_days: 90
