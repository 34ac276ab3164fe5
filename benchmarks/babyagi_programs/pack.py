from functionz.core.framework import func


@func.register_function(metadata={"description": "Totals."}, imports=["statistics"])
def total(prices: list, tax=0.5):
    return {"sum": sum(prices) * (1 + tax), "middle": statistics.median(prices)}


@func.register_function(metadata={"description": "Follows total."}, triggers=["total"])
def check(outcome):
    if outcome["sum"] > 100:
        raise RuntimeError("too much")
    return "fine"


@func.register_function(metadata={"description": "Follows check."}, triggers=["check"])
def tick():
    return "ticked"


@func.register_function(metadata={"description": "Uses func."}, dependencies=["total"])
def report(prices):
    func.db.add_log("note", "Reporting.", datetime.now())
    known = "tick" in [one["name"] for one in func.db.get_all_functions()]
    ticked = func.execute_function("tick", parent_log_id=parent_log_id)
    return [total(prices)["sum"], func.db.get_function("total")["version"], known, ticked]
