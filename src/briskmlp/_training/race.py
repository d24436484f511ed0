def can_race(trainer, plan):
    return False


def run_race(trainer, plan, report):
    return []
