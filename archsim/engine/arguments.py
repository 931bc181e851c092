class Gifts:
    def note(self, process, values): pass
    def deal(self): return {}
    def hand_back(self): pass
    def place(self, process): pass
